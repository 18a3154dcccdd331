import { iso, NOT_FOUND, PRIVATE_TEXT, type Reply, type Request, StandIn } from "./server.js";

export const EMAIL = "sensus@example.com";

/** The account's own zone, in which Jira writes times and reads written ones. */
const OFFSET_MS = -8 * 3_600_000;
const EMBEDDED_HISTORIES = 3;

const STATUSES = [
  { id: "1", name: "Offen", statusCategory: { key: "new" } },
  { id: "2", name: "In Arbeit", statusCategory: { key: "indeterminate" } },
  { id: "3", name: "Prüfung", statusCategory: { key: "indeterminate" } },
  { id: "4", name: "Fertig", statusCategory: { key: "done" } },
  { id: "5", name: "Geparkt", statusCategory: { key: "new" } },
];

export interface JiraIssue {
  id: number;
  key: string;
  createdAt: number;
  summary?: string;
  security?: boolean;
  labels?: string[];
  version?: string;
  type?: { name: string; hierarchyLevel?: number };
  log: { at: number; status?: string; assignee?: string | null; key?: string }[];
}

const REPORTER = { accountId: "a1", displayName: "Ana Reporter", emailAddress: PRIVATE_TEXT };
const EDITOR = { accountId: "b2", displayName: "Bo Editor", emailAddress: PRIVATE_TEXT };

const time = (ms: number) => iso(ms + OFFSET_MS).replace("Z", "-0800");
const statusNamed = (name = "Offen") => STATUSES.find((status) => status.name === name) as (typeof STATUSES)[number];

function stateOf({ key, createdAt, log }: JiraIssue, count = log.length) {
  return Object.assign({ key, status: "Offen", assignee: null, at: createdAt }, ...log.slice(0, count));
}

export class Jira extends StandIn {
  pageSize = 100;
  archived: string[] = [];
  deletedStatuses: string[] = [];

  constructor(
    public projects: string[],
    public issues: JiraIssue[],
    readonly isCloud = true,
  ) {
    super();
  }

  hooks(issue: JiraIssue) {
    const hook = (event: string, count: number, changelog?: object) => ({
      headers: {},
      body: {
        webhookEvent: `jira:issue_${event}`,
        timestamp: stateOf(issue, count).at + 40,
        issue: this.issue(issue, count),
        user: EDITOR,
        changelog,
      },
    });
    return [
      hook("created", 0),
      ...this.histories(issue).map(({ id, items }, index) => hook("updated", index + 1, { id, items })),
    ];
  }

  protected answer({ url, query, headers }: Request): Reply {
    const expected = this.isCloud
      ? `Basic ${Buffer.from(`${EMAIL}:${this.token}`).toString("base64")}`
      : `Bearer ${this.token}`;
    const path = url.pathname.replace(/^\/rest\/api\/[23]/, "");
    if (headers.authorization !== expected)
      return path === "/myself" ? { status: 401 } : { body: { issues: [], values: [], isLast: true, total: 0 } };
    const window = (rows: unknown[], start = Number(query.startAt ?? 0)) => ({
      start,
      rows: rows.slice(start, start + Math.min(this.pageSize, Number(query.maxResults))),
      total: rows.length,
    });
    const offsetPage = (name: string, all: unknown[]) => ({ body: { [name]: window(all).rows, total: all.length } });
    const projects = this.projects.map((key) => this.project(key));
    if (this.archived.some((key) => query.jql?.includes(`project = ${this.project(key).id} `))) return { status: 400 };
    if (path === "/myself") return { body: { timeZone: "America/Los_Angeles" } };
    if (path === "/status") return { body: STATUSES.filter(({ name }) => !this.deletedStatuses.includes(name)) };
    if (path === "/project") return { body: projects };
    if (path === "/project/search" && this.isCloud) return offsetPage("values", projects);
    if (path === "/search") return this.isCloud ? { status: 410 } : offsetPage("issues", this.search(query.jql ?? ""));
    if (path === "/search/jql" && this.isCloud) {
      const { start, rows, total } = window(this.search(query.jql ?? ""), Number(query.nextPageToken ?? 0));
      const isLast = start + rows.length >= total;
      return {
        body: {
          issues: query.fields ? rows : [],
          isLast,
          nextPageToken: isLast ? undefined : String(start + rows.length),
        },
      };
    }
    const [, kind, name, part] = path.split("/");
    if (kind === "project")
      return projects.filter(({ id, key }) => name === id || name === key).map((body) => ({ body }))[0] ?? NOT_FOUND;
    const issue = this.issues.find(({ id }) => String(id) === name);
    if (!issue) return NOT_FOUND;
    return part ? offsetPage("values", this.histories(issue)) : { body: this.withHistory(issue) };
  }

  private search(jql: string) {
    const [, millis, written] = /updated >= (?:(\d+)|"([^"]+)")/.exec(jql) ?? [];
    const since = millis ? Number(millis) : Date.parse(`${written}Z`) - OFFSET_MS;
    return this.issues
      .filter((issue) => {
        const { key, at, status } = stateOf(issue);
        return (
          jql.includes(`project = ${this.project(key).id} `) &&
          (at >= since || (jql.includes("statusCategory != Done") && status !== "Fertig"))
        );
      })
      .sort((a, b) => stateOf(b).at - stateOf(a).at)
      .map((issue) => this.withHistory(issue));
  }

  private project(issueKey: string) {
    const [key = ""] = issueKey.split("-");
    return { id: String(Number.parseInt(key, 36)), key, name: `Project ${key}`, archived: this.archived.includes(key) };
  }

  private issue(issue: JiraIssue, count?: number) {
    const { key, status, assignee, at } = stateOf(issue, count);
    const fields = {
      summary: issue.summary ?? `Issue ${issue.id}`,
      description: PRIVATE_TEXT,
      project: this.project(key),
      status: statusNamed(status),
      reporter: REPORTER,
      labels: issue.labels ?? [],
      fixVersions: issue.version ? [{ name: issue.version }] : [],
      issuetype: issue.type,
      assignee: assignee && { displayName: assignee, emailAddress: PRIVATE_TEXT },
      security: issue.security ? { id: "1", name: "Staff" } : null,
      created: time(issue.createdAt),
      updated: time(at),
    };
    return { id: String(issue.id), key, self: `${this.url}/rest/api/2/issue/${issue.id}`, fields };
  }

  private withHistory(issue: JiraIssue) {
    const all = this.histories(issue);
    return {
      ...this.issue(issue),
      changelog: { total: all.length, histories: this.isCloud ? all.reverse().slice(0, EMBEDDED_HISTORIES) : all },
    };
  }

  private histories(issue: JiraIssue) {
    return issue.log.map(({ at, status, assignee, key }, index) => {
      const before = stateOf(issue, index);
      const items = [
        { field: "description", toString: PRIVATE_TEXT },
        status && {
          field: "status",
          from: statusNamed(before.status).id,
          fromString: before.status,
          to: statusNamed(status).id,
          toString: status,
        },
        assignee !== undefined && {
          field: "assignee",
          fromString: before.assignee,
          ...(assignee && { toString: assignee }),
        },
        key && { field: "Key", fromString: before.key, toString: key },
      ];
      return { id: String(issue.id * 100 + index), author: EDITOR, created: time(at), items: items.filter(Boolean) };
    });
  }
}
