import { hash } from "node:crypto";
import {
  AUTHOR,
  type Change,
  type Delivery,
  findRepository,
  type Issue,
  issueUpdatedAt,
  type Person,
  type Repository,
  type Run,
  stateOf,
} from "./forge.js";
import { iso, linked, NOT_FOUND, PRIVATE_TEXT, type Reply, type Request, StandIn } from "./server.js";

const time = (ms: number | undefined) => (ms === undefined ? null : `${iso(ms).slice(0, 19)}Z`);
const user = ({ id, login, isBot }: Person = AUTHOR) => ({ id, login, type: isBot ? "Bot" : "User" });

/** Each action's name in a timeline, and in a hook. */
const NAMES: Record<string, string[]> = {
  ready: ["ready_for_review", "ready_for_review"],
  draft: ["convert_to_draft", "converted_to_draft"],
  close: ["closed", "closed"],
  reopen: ["reopened", "reopened"],
  merge: ["merged", "closed"],
  comment: ["commented", "created"],
  approve: ["reviewed", "submitted"],
  "add reviewer": ["review_requested", "review_requested"],
  retitle: ["renamed", "edited"],
};

/** As an Enterprise Server. */
export class GitHub extends StandIn {
  pageSize = 100;

  constructor(public repositories: Repository[]) {
    super();
  }

  hooks(repo: Repository, change: Change): Delivery[] {
    return [
      this.hook(repo, "pull_request", { action: "opened", pull_request: this.pull(repo, change, 0) }),
      ...change.log.map(({ action, by }, index) => {
        const [pull_request, own] = [this.pull(repo, change, index + 1), this.event(change, index)];
        const common = { action: NAMES[action]?.[1], sender: user(by) };
        if (action === "comment")
          return this.hook(repo, "issue_comment", {
            ...common,
            issue: { ...pull_request, pull_request: {} },
            comment: own,
          });
        return action === "approve"
          ? this.hook(repo, "pull_request_review", { ...common, pull_request, review: own })
          : this.hook(repo, "pull_request", { ...common, pull_request });
      }),
    ];
  }

  issueHook(repo: Repository, issue: Issue, fields: object = {}): Delivery {
    return this.hook(repo, "issues", { action: "edited", issue: this.issue(repo, issue), ...fields });
  }

  runHooks(repo: Repository): Delivery[] {
    return [
      ...repo.pipelines.map((run) => this.hook(repo, "workflow_run", { workflow_run: this.run(run) })),
      ...repo.deployments.map((run) =>
        this.hook(repo, "deployment_status", { deployment: this.run(run), deployment_status: this.status(run) }),
      ),
    ];
  }

  hook(repo: Repository, event: string, body: object): Delivery {
    return { headers: { "x-github-event": event }, body: { repository: this.repository(repo), ...body } };
  }

  repository({ id, path, visibility, extra }: Repository) {
    return {
      id,
      full_name: path,
      html_url: `${this.url}/${path}`,
      private: visibility !== "public",
      visibility,
      default_branch: "main",
      ...extra,
    };
  }

  protected answer(request: Request): Reply {
    if (request.headers.authorization !== `Bearer ${this.token}`) return { status: 401 };
    const reply = this.route(request);
    const etag = `W/"${hash("sha1", JSON.stringify(reply.body ?? ""))}"`;
    return request.headers["if-none-match"] === etag
      ? { status: 304 }
      : { ...reply, headers: { ...reply.headers, etag } };
  }

  private route(request: Request): Reply {
    const { url, query } = request;
    const page = (rows: unknown[]) => linked(request, rows, this.pageSize);
    const [, owner] = /^\/api\/v3\/(?:user|orgs\/([^/]+))\/repos$/.exec(url.pathname) ?? [null, null];
    if (owner !== null)
      return page(
        this.repositories
          .filter(({ path }) => !owner || path.startsWith(`${owner}/`))
          .map((one) => this.repository(one)),
      );
    const [, path, id, rest = ""] =
      /^\/api\/v3\/(?:repos\/([^/]+\/[^/]+)|repositories\/(\d+))(.*)$/.exec(url.pathname) ?? [];
    const repo = findRepository(this.repositories, path ?? id ?? "");
    if (!repo) return NOT_FOUND;
    if (path && path !== repo.path)
      return { status: 301, headers: { location: `${this.url}/api/v3/repositories/${repo.id}${rest}${url.search}` } };

    const [, kind, number, part] = rest.split("/");
    const newest = (rows: any[], field: string) => rows.sort((a, b) => b[field].localeCompare(a[field]));
    if (!kind) return { body: this.repository(repo) };
    if (kind === "actions") {
      const runs = repo.pipelines
        .map((run) => this.run(run))
        .filter((run) => run.head_branch === query.branch && `<=${run.created_at}` <= (query.created ?? "~"));
      const { headers, body } = page(newest(runs, "created_at").slice(0, 1000));
      return { headers, body: { workflow_runs: body } };
    }
    if (kind === "deployments") {
      const run = repo.deployments.find((one) => String(one.id) === number);
      return page(
        run
          ? [{ state: "inactive", created_at: time(run.at + 1000) }, this.status(run)]
          : newest(
              repo.deployments.map((one) => this.run(one)),
              "created_at",
            ),
      );
    }
    if (part === "timeline") {
      const change = repo.changes.find((one) => String(one.number) === number) as Change;
      const events = change.log.map((_, index) => this.event(change, index));
      return page([
        { event: "committed", message: PRIVATE_TEXT },
        ...events.flatMap((one) => (one.event === "merged" ? [one, { ...one, event: "closed" }] : one)),
      ]);
    }
    const pulls = repo.changes.map((change) => this.pull(repo, change));
    const rows =
      kind === "pulls"
        ? pulls
        : [
            ...repo.issues.map((issue) => this.issue(repo, issue)),
            ...pulls.map((pull) => ({ ...pull, pull_request: {} })),
          ];
    if (number)
      return rows.filter((row) => String(row.number) === number).map((body) => ({ body }))[0] ?? { status: 410 };
    return page(
      newest(
        rows.filter(({ state }) => query.state === "all" || state === "open"),
        "updated_at",
      ),
    );
  }

  private event(change: Change, index: number) {
    const { action, at, by } = change.log[index] as Change["log"][number];
    const fields = { event: NAMES[action]?.[0], id: change.number * 100 + index, user: user(by), body: PRIVATE_TEXT };
    return action === "approve"
      ? { ...fields, submitted_at: time(at) }
      : { ...fields, actor: user(by), created_at: time(at) };
  }

  private pull(repo: Repository, change: Change, count?: number) {
    const { title, branch, author, draft, closedAt, mergedAt, updatedAt } = stateOf(change, count);
    const { number, createdAt } = change;
    const issue = this.issue(repo, { number, title, createdAt, updatedAt, closedAt: closedAt ?? mergedAt });
    return {
      ...issue,
      html_url: `${this.url}/${repo.path}/pull/${number}`,
      user: user(author),
      draft,
      merged_at: time(mergedAt),
      head: { ref: branch },
      base: { ref: "main" },
    };
  }

  private issue(repo: Repository, issue: Issue) {
    const { number, title = `Issue ${number}`, closedAt, assignee } = issue;
    return {
      number,
      title,
      body: PRIVATE_TEXT,
      state: closedAt ? "closed" : "open",
      assignee: assignee ? user(assignee) : null,
      repository_url: `${this.url}/api/v3/repos/${repo.path}`,
      created_at: time(issue.createdAt),
      updated_at: time(issueUpdatedAt(issue)),
      closed_at: time(closedAt),
    };
  }

  private run({ id, at, ok, branch = "main" }: Run) {
    return {
      id,
      head_branch: branch,
      event: "push",
      environment: "production",
      conclusion: ok ? "success" : "failure",
      created_at: time(at - 60_000),
      updated_at: time(at),
    };
  }

  private status({ at, ok }: Run) {
    return { state: ok ? "success" : "error", created_at: time(at) };
  }
}
