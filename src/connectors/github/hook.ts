import { TYPE } from "../../packs/software/vocabulary.js";
import { ownValue } from "../../util/json.js";
import {
  type Change,
  changeHooked,
  issueReport,
  numberedRef,
  reviewEvents,
  runReport,
  type Step,
} from "../kit/forge.js";
import { type HookReceiver, signedIn } from "../kit/hook.js";
import { read } from "../kit/payload.js";
import { type Report, sameAs } from "../kit/report.js";
import {
  citePull,
  commented,
  lastStep,
  STEPS,
  submitted,
  toAccount,
  toChange,
  toDeployment,
  toIssue,
  toPipeline,
  toPlace,
} from "./mapping.js";
import { commentHook, deploymentHook, issueHook, type PullHook, pullHook, repositoryHook, runHook } from "./payload.js";

function stepIn({ action, pull_request: pull, sender }: PullHook, change: Change): Step | undefined {
  if (action === "opened") return { action: "open", at: pull.created_at };
  if (action === "closed") return lastStep(pull, change, sender);
  const step = ownValue(STEPS, action ?? "");
  return step && { action: step, at: pull.updated_at, actor: toAccount(sender) };
}

function fromPull(payload: unknown, connection: string): Report {
  const hook = read(pullHook, payload);
  const change = toChange(toPlace(connection, hook.repository), hook.pull_request);
  return hook.review
    ? changeHooked(change, undefined, submitted(hook.review))
    : changeHooked(change, stepIn(hook, change));
}

const MAPPINGS: Record<string, (payload: unknown, connection: string) => Report | undefined> = {
  pull_request: fromPull,
  pull_request_review: fromPull,

  issue_comment(payload, connection) {
    const { action, repository, issue, comment } = read(commentHook, payload);
    if (!issue.pull_request || action === "deleted") return undefined;
    const place = toPlace(connection, repository);
    return {
      place,
      at: issue.updated_at,
      about: citePull(place, issue),
      events: reviewEvents(toAccount(issue.user), [commented(comment)]),
    };
  },

  issues(payload, connection) {
    const { action, repository, issue: given, changes } = read(issueHook, payload);
    const issue = toIssue(toPlace(connection, repository), given);
    if (action === "deleted") return issueReport({ ...issue, ended: "deleted" });
    if (!changes?.new_repository || !changes.new_issue) return issueReport(issue);
    const successor = numberedRef(
      TYPE.workItem,
      toPlace(connection, changes.new_repository),
      "#",
      changes.new_issue.number,
    );
    return issueReport({ ...issue, ended: "archived", links: [sameAs(issue.ref, successor)] });
  },

  workflow_run(payload, connection) {
    const { repository, workflow_run } = read(runHook, payload);
    const place = toPlace(connection, repository);
    return runReport(place, toPipeline(place, repository, workflow_run));
  },

  deployment_status(payload, connection) {
    const { repository, deployment, deployment_status } = read(deploymentHook, payload);
    const place = toPlace(connection, repository);
    return runReport(place, toDeployment(place, deployment, deployment_status));
  },

  repository(payload, connection) {
    const { action, repository } = read(repositoryHook, payload);
    const place = toPlace(connection, repository);
    return { place: action === "deleted" ? { ...place, lifecycle: "deleted" } : place, at: repository.updated_at };
  },
};

export const githubHooks: HookReceiver = {
  faultIn: signedIn("X-Hub-Signature-256"),
  toReport: (payload, { name }, headers) => ownValue(MAPPINGS, String(headers["x-github-event"]))?.(payload, name),
};
