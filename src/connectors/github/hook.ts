import { TYPE } from "../../packs/software/vocabulary.js";
import { ownValue } from "../../util/json.js";
import { read } from "../common/payload.js";
import { signedIn } from "../common/signatures.js";
import type { ProjectHooks } from "../kit/define.js";
import {
  type ChangeStep,
  changeReportFromHook,
  type ForgeChange,
  issueReport,
  numberedRef,
  reviewEvents,
} from "../kit/forge.js";
import type { ProjectReport } from "../kit/report.js";
import { sameAs } from "../kit/report.js";
import { runReport } from "../kit/runs.js";
import { citePull, commented, lastStep, STEPS, submitted, toAccount, toChange, toIssue, toProject } from "./mapping.js";
import {
  commentHook,
  deploymentHook,
  type GitHubPullHook,
  issueHook,
  pullHook,
  repositoryHook,
  runHook,
} from "./payload.js";
import { toDeployment, toPipeline } from "./runs.js";

function stepIn({ action, pull_request: pull, sender }: GitHubPullHook, change: ForgeChange): ChangeStep | undefined {
  if (action === "opened") return { action: "open", at: pull.created_at };
  if (action === "closed") return lastStep(pull, change, sender);
  const step = ownValue(STEPS, action ?? "");
  return step && { action: step, at: pull.updated_at, actor: toAccount(sender) };
}

function fromPull(payload: unknown, connection: string): ProjectReport {
  const hook = read(pullHook, payload);
  const change = toChange(toProject(connection, hook.repository), hook.pull_request);
  if (hook.review) return changeReportFromHook(change, undefined, { reviews: submitted(hook.review) });
  const commit = hook.action === "synchronize" && hook.after;
  const pushes = commit ? [{ commit, at: change.updatedAt, actor: toAccount(hook.sender) }] : [];
  return changeReportFromHook(change, stepIn(hook, change), { pushes });
}

const MAPPINGS: Record<string, (payload: unknown, connection: string) => ProjectReport | undefined> = {
  pull_request: fromPull,
  pull_request_review: fromPull,

  issue_comment(payload, connection) {
    const { action, repository, issue, comment } = read(commentHook, payload);
    if (!issue.pull_request || action === "deleted") return undefined;
    const project = toProject(connection, repository);
    return {
      project,
      at: issue.updated_at,
      about: citePull(project, issue),
      events: reviewEvents(toAccount(issue.user), [commented(comment)]),
    };
  },

  issues(payload, connection) {
    const { action, repository, issue: given, changes } = read(issueHook, payload);
    const isAssignment = action === "assigned" || action === "unassigned";
    const issue = { ...toIssue(toProject(connection, repository), given), isAssignment };
    if (action === "deleted") return issueReport({ ...issue, ended: "deleted" });
    if (!changes?.new_repository || !changes.new_issue) return issueReport(issue);
    const successor = numberedRef(
      TYPE.workItem,
      toProject(connection, changes.new_repository),
      "#",
      changes.new_issue.number,
    );
    return issueReport({ ...issue, ended: "archived", links: [sameAs(issue.ref, successor)] });
  },

  workflow_run(payload, connection) {
    const { repository, workflow_run, workflow } = read(runHook, payload);
    const project = toProject(connection, repository);
    return runReport(project, [toPipeline(project, repository, workflow_run, workflow?.name)]);
  },

  deployment_status(payload, connection) {
    const { repository, deployment, deployment_status } = read(deploymentHook, payload);
    const project = toProject(connection, repository);
    return runReport(project, [toDeployment(project, deployment, deployment_status)]);
  },

  repository(payload, connection) {
    const { action, repository } = read(repositoryHook, payload);
    const project = toProject(connection, repository);
    return {
      project: action === "deleted" ? { ...project, lifecycle: "deleted" } : project,
      at: repository.updated_at,
    };
  },
};

export const githubHooks: ProjectHooks = {
  faultIn: signedIn("X-Hub-Signature-256"),
  toReport: (payload, { name }, headers) => ownValue(MAPPINGS, String(headers["x-github-event"]))?.(payload, name),
};
