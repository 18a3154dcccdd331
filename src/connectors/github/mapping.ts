import { TYPE } from "../../packs/software/vocabulary.js";
import { ownValue } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import {
  type Change,
  changePolled,
  type Issue,
  numberedRef,
  type Review,
  type Run,
  type RunResult,
  repositoryRef,
  type Step,
} from "../kit/forge.js";
import { read, textIn } from "../kit/payload.js";
import { type Account, type Cited, cite, type Place, type Report } from "../kit/report.js";
import {
  type Comment,
  comment,
  type Deployment,
  type DeploymentStatus,
  type GitHubIssue,
  type GitHubReview,
  type Pull,
  type Repository,
  review,
  timelineEvent,
  type User,
  type WorkflowRun,
} from "./payload.js";

const RESULTS: Record<string, RunResult> = {
  success: "success",
  failure: "failure",
  error: "failure",
  timed_out: "failure",
  startup_failure: "failure",
  cancelled: "cancelled",
};

/** By their names in hooks and in timelines. */
export const STEPS: Record<string, Step["action"]> = {
  ready_for_review: "ready",
  converted_to_draft: "draft",
  convert_to_draft: "draft",
  closed: "close",
  reopened: "reopen",
};

export function toAccount(user: User): Account | undefined {
  return user
    ? { id: user.id, login: user.login, isBot: user.type === "Bot" || user.login.endsWith("[bot]") }
    : undefined;
}

/** What GitHub's MCP server calls a repository by. */
function inRepository(path: string): { owner: string | undefined; repo: string | undefined } {
  const [owner, repo] = path.split("/");
  return { owner, repo };
}

/** Public only where nothing says otherwise. An internal repository has `private` set too. */
export function toPlace(connection: string, repository: Repository): Place {
  const { id, full_name: path, visibility, archived } = repository;
  const isPublic = repository.private === false && (visibility ?? "public") === "public";
  return {
    ...cite(repositoryRef(connection, id), repository.html_url, "github.repository.read", inRepository(path)),
    number: String(id),
    path,
    visibility: isPublic ? "public" : visibility === "internal" ? "internal" : "private",
    lifecycle: archived ? "archived" : "active",
  };
}

export function citePull(place: Place, { number, html_url }: Pull | GitHubIssue): Cited {
  return cite(numberedRef(TYPE.change, place, "#", number), html_url, "github.pull_request.read", {
    ...inRepository(place.path),
    pullNumber: number,
  });
}

export function toChange(place: Place, pull: Pull): Change {
  return {
    ...citePull(place, pull),
    place,
    sign: "#",
    number: pull.number,
    title: pull.title,
    author: toAccount(pull.user),
    state: pull.merged || pull.merged_at ? "merged" : pull.state,
    isDraft: Boolean(pull.draft),
    sourceBranch: pull.head?.ref,
    targetBranch: pull.base?.ref,
    createdAt: pull.created_at,
    updatedAt: pull.updated_at,
  };
}

export function submitted({ id, user, submitted_at }: GitHubReview): Review[] {
  return submitted_at ? [{ occasion: `review/${id}`, at: submitted_at, actor: toAccount(user) }] : [];
}

export function commented({ id, user, created_at }: Comment): Review {
  return { occasion: `comment/${id}`, at: created_at, actor: toAccount(user) };
}

/** The step that ended it, if it has ended. */
export function lastStep(pull: Pull, { state }: Change, actor: User): Step | undefined {
  if (state === "open") return undefined;
  return {
    action: state === "merged" ? "merge" : "close",
    at: pull.merged_at ?? pull.closed_at ?? pull.updated_at,
    actor: toAccount(actor),
  };
}

export function pullReport(place: Place, pull: Pull, timeline: readonly unknown[], at: Micros): Report {
  const change = toChange(place, pull);
  const named = (...names: string[]): unknown[] => timeline.filter((row) => names.includes(textIn(row, "event")));
  const steps = Object.entries(STEPS).flatMap(([name, action]) =>
    named(name).map((row): Step => {
      const { created_at, actor } = read(timelineEvent, row);
      return { action, at: created_at, actor: toAccount(actor) };
    }),
  );
  const [merge] = named("merged");
  const last = lastStep(pull, change, merge ? read(timelineEvent, merge).actor : undefined);
  const reviews = [
    ...named("reviewed").flatMap((row) => submitted(read(review, row))),
    ...named("commented").map((row) => commented(read(comment, row))),
  ];
  // A merge goes first, since its timeline also has a close at that instant.
  return changePolled(
    change,
    at,
    last?.action === "merge" ? [last, ...steps] : [...steps, ...(last ? [last] : [])],
    reviews,
  );
}

export function toIssue(place: Place, issue: GitHubIssue): Issue {
  const { number, state } = issue;
  return {
    ...cite(numberedRef(TYPE.workItem, place, "#", number), issue.html_url, "github.issue.read", {
      ...inRepository(place.path),
      issue_number: number,
    }),
    place,
    number,
    title: issue.title,
    createdAt: issue.created_at,
    updatedAt: issue.updated_at,
    closedAt: issue.closed_at,
    isOpen: state === "open",
    status: state === "closed" ? (issue.state_reason ?? state) : state,
    assignee: issue.assignee?.login ?? null,
    links: [],
  };
}

/** Only the default branch's own runs have a result. A fork's pull request may come from a branch of that name. */
export function toPipeline(place: Place, { default_branch }: Repository, run: WorkflowRun): Run {
  const { id, head_branch: branch } = run;
  return {
    kind: "pipeline",
    id: `${id}.${run.run_attempt ?? 1}`,
    result:
      branch === default_branch && !run.event?.startsWith("pull_request")
        ? ownValue(RESULTS, run.conclusion ?? "")
        : undefined,
    finishedAt: run.updated_at,
    attributes: { branch, workflow: run.name || undefined },
    evidence: cite(place.ref, run.html_url, "github.workflow_run.read", { ...inRepository(place.path), run_id: id })
      .evidence,
  };
}

export function toDeployment(place: Place, { id, environment }: Deployment, status: DeploymentStatus): Run {
  return {
    kind: "deployment",
    id,
    result: ownValue(RESULTS, status.state),
    finishedAt: status.created_at,
    attributes: { environment: environment ?? undefined },
    evidence: cite(place.ref, `${place.evidence.ref}/deployments#${id}`, "github.deployment.read", {
      ...inRepository(place.path),
      deployment_id: id,
    }).evidence,
  };
}
