import { hash } from "node:crypto";

// Repositories in no vendor's terms, which the GitLab and the GitHub stand-in both serve.

export const person = (id: number, login: string, isBot = false) => ({ id, login, isBot });
export type Person = ReturnType<typeof person>;

export const AUTHOR = person(7, "author");
export const COLLEAGUE = person(8, "colleague");
export const MARKED_BOT = person(9, "project_42_bot", true);
export const PLAIN_BOT = person(10, "ci-helper");

export interface Action {
  action:
    | "ready"
    | "draft"
    | "close"
    | "reopen"
    | "merge"
    | "comment"
    | "approve"
    | "add reviewer"
    | "retitle"
    | "push"
    | "reject"
    | "remove reviewer"
    | "reply"
    | "dismiss"
    | "reset";
  at: number;
  by?: Person;
  title?: string;
  internal?: boolean;
  /** The reviewer whom it concerns, if not the colleague. */
  whom?: Person;
}

export interface Change {
  number: number;
  createdAt: number;
  log: Action[];
  title?: string;
  branch?: string;
  author?: Person;
  draft?: boolean;
  labels?: string[];
  milestone?: string;
}

export interface Issue {
  number: number;
  createdAt: number;
  updatedAt?: number;
  closedAt?: number;
  title?: string;
  assignee?: Person;
  labels?: string[];
  milestone?: string;
  /** When the colleague closed it, and when the author then reopened it. */
  reopened?: [closedAt: number, at: number];
  /** The repository and number to which GitHub transferred it. */
  transferredTo?: [path: string, number: number];
  confidential?: boolean;
  movedTo?: number;
}

export interface Run {
  id: number;
  at: number;
  ok: boolean;
  branch?: string;
  /** The number that `commitOf` makes its hash from, if not its id. */
  commit?: number;
  workflow?: string;
  /** The workflow's file, if not its name in lower case. */
  file?: string;
  runName?: string;
  trigger?: "push" | "schedule" | "manual" | "dynamic" | "change";
  /** The GitLab schedule that started it, if not the first. */
  schedule?: number;
  environment?: string;
  /** Later attempts under the same id. */
  retries?: { at: number; ok: boolean }[];
  /** Further fields of the vendor's own. */
  extra?: object;
}

export type Attempt = Run & { attempt: number; createdAt: number };

export function attemptsOf(run: Run): Attempt[] {
  return [run, ...(run.retries ?? [])].map(({ at, ok }, n) => ({
    ...run,
    at,
    ok,
    attempt: n + 1,
    createdAt: run.at - 60_000,
  }));
}

export const lastAttempt = (run: Run) => attemptsOf(run).at(-1) as Attempt;
export const commitOf = (n: number) => hash("sha1", String(n));

/** The environments that were deployed to and still exist. */
export const environmentsOf = ({ deployments, removed }: Repository) =>
  [...new Set(deployments.map(({ environment = "production" }) => environment))]
    .filter((name) => !removed.includes(name))
    .map((name) => ({ name, state: "available" }));

export function repository(id: number, path: string, fields: object = {}) {
  return {
    id,
    path,
    formerPaths: [] as string[],
    visibility: "private",
    /** Further fields of the vendor's own. */
    extra: {},
    changes: [] as Change[],
    issues: [] as Issue[],
    pipelines: [] as Run[],
    deployments: [] as Run[],
    /** The workflows and environments that are gone. */
    removed: [] as string[],
    ...fields,
  };
}

export type Repository = ReturnType<typeof repository>;

/** How a change stood after its first `count` actions. */
export function stateOf(change: Change, count = change.log.length) {
  const log = change.log.slice(0, count);
  const last = (...actions: string[]) => log.findLast(({ action }) => actions.includes(action));
  const ending = last("close", "reopen", "merge");
  return {
    title: last("retitle")?.title ?? change.title ?? `Change ${change.number}`,
    branch: change.branch ?? "topic",
    author: change.author ?? AUTHOR,
    draft: last("ready", "draft") ? last("ready", "draft")?.action === "draft" : Boolean(change.draft),
    closedAt: ending?.action === "close" ? ending.at : undefined,
    mergedAt: ending?.action === "merge" ? ending.at : undefined,
    updatedAt: log.at(-1)?.at ?? change.createdAt,
  };
}

export const issueUpdatedAt = ({ updatedAt, closedAt, reopened, createdAt }: Issue) =>
  updatedAt ?? closedAt ?? reopened?.[1] ?? createdAt;

export function findRepository(repositories: Repository[], name: string) {
  return (
    repositories.find(({ id, path }) => name === String(id) || name === path) ??
    repositories.find(({ formerPaths }) => formerPaths.includes(name))
  );
}

export interface Delivery {
  headers: Record<string, string>;
  body: object;
}

export function reopeningOf({ reopened }: Issue) {
  if (!reopened) return [];
  return [
    { state: "closed", at: reopened[0], by: COLLEAGUE },
    { state: "reopened", at: reopened[1], by: AUTHOR },
  ];
}
