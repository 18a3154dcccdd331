import { z } from "zod";
import { DEFAULT_READER } from "../access/policy.js";
import { httpUrl, idText, nameText, spanText, variableName } from "../protocol/schema.js";

export const FEEDS = ["changes", "issues", "pipelines", "deployments"] as const;

const names = z.array(z.union([nameText, z.int().transform(String)], "must be a name or a number"));
const principals = z.array(nameText);

const polling = {
  url: httpUrl
    .refine((url) => !/^[^/]*\/\/[^/]*@|[?#]/.test(url), "must hold no user, password or query")
    .transform((url) => url.replace(/\/+$/, ""))
    .optional(),
  /** Never read by the server. */
  token_env: variableName.optional(),
  every: spanText.optional(),
};

const tracking = {
  ...polling,
  webhook_secret_env: variableName.optional(),
  backfill: spanText.default("90d"),
  projects: names.optional(),
  /** Who may read what the source keeps private. */
  readers: principals.default([...DEFAULT_READER.principals]),
  project_readers: z.record(nameText, principals).default({}),
  owners: z.record(nameText, z.union([nameText, z.array(nameText)], "must be a team or a list of teams")).default({}),
};

const forge = z.strictObject({
  type: z.enum(["gitlab", "github"]),
  ...tracking,
  groups: names.optional(),
  bots: names.default([]),
  skip: z.array(z.enum(FEEDS)).default([]),
});

const jira = z
  .strictObject({ type: z.literal("jira"), ...tracking, email: nameText.optional() })
  .refine(({ url, token_env, email }) => email || !token_env || !/\.atlassian\.(net|com)(\/|$)/.test(url ?? ""), {
    path: ["email"],
    error: "is required for Jira Cloud: it names the account that the token belongs to",
  });

const backstage = z
  .strictObject({
    type: z.literal("backstage"),
    ...polling,
    files: z.array(idText).min(1).optional(),
    readers: principals.optional(),
  })
  .refine(({ url, files }) => !url !== !files, "must have either url or files");

export const connectionSchema = z
  .discriminatedUnion("type", [forge, jira, backstage])
  .refine(({ url, token_env }) => url || !token_env, {
    path: ["url"],
    error: "is required with token_env: the token goes there and nowhere else",
  });

/** The name is the source instance of its facts, and the last part of its hook's URL. */
type Named<Schema extends z.ZodType> = z.output<Schema> & { name: string };

export type ForgeConnection = Named<typeof forge>;
export type JiraConnection = Named<typeof jira>;
export type CatalogConnection = Named<typeof backstage>;
/** A source of projects and their work. */
export type WorkConnection = ForgeConnection | JiraConnection;
export type Connection = WorkConnection | CatalogConnection;

export function tracksWork(connection: Connection): connection is WorkConnection {
  return connection.type !== "backstage";
}

export function isPolled(connection: Connection): boolean {
  return !tracksWork(connection) || connection.token_env !== undefined;
}

export function groupsOf(connection: WorkConnection): string[] | undefined {
  return connection.type === "jira" ? undefined : connection.groups;
}

export function botsOf(connection: WorkConnection): string[] {
  return connection.type === "jira" ? [] : connection.bots.map((name) => name.replace(/^@/, "").toLowerCase());
}

/** A pattern is a project's path, key or number, or the start of a path and `*`. */
function matches(pattern: string, name: string): boolean {
  const [wanted, given] = [pattern.toLowerCase(), name.toLowerCase()];
  return wanted.endsWith("*") ? given.startsWith(wanted.slice(0, -1)) : given === wanted;
}

/** The entry for a project that has or had these names, newest first. An exact name counts before the longest prefix. */
export function entryFor<Value>(table: Record<string, Value>, known: readonly string[]): Value | undefined {
  const exactness = (pattern: string): number => (pattern.endsWith("*") ? pattern.length : Number.MAX_SAFE_INTEGER);
  const fitting = known.flatMap((name) => Object.keys(table).filter((pattern) => matches(pattern, name)));
  const [best] = fitting.sort((a, b) => exactness(b) - exactness(a));
  return best === undefined ? undefined : table[best];
}

export function follows(connection: WorkConnection, known: readonly string[]): boolean {
  const [projects, groups] = [connection.projects, groupsOf(connection)];
  if (!projects && !groups) return true;
  const patterns = [...(projects ?? []), ...(groups ?? []).map((group) => `${group}/*`)];
  return known.some((name) => patterns.some((pattern) => matches(pattern, name)));
}
