import type { IncomingHttpHeaders } from "node:http";
import { Webhook } from "standardwebhooks";
import { hashSecret, matchesSecret } from "../../identity/secret.js";
import { messageOf } from "../../util/errors.js";
import { isObject } from "../../util/json.js";
import { read, textIn } from "../common/payload.js";
import type { ProjectHooks } from "../kit/define.js";
import {
  type ChangeReview,
  type ChangeStep,
  changeReportFromHook,
  type ForgeChange,
  issueReport,
  reviewEvents,
} from "../kit/forge.js";
import type { ProjectReport } from "../kit/report.js";
import { runReport } from "../kit/runs.js";
import { comment, isDraftTitle, pushed, toAccount, toChange, toIssue, toProject, verdict } from "./mapping.js";
import {
  deploymentHook,
  type GitLabMergeRequestHook,
  type GitLabNoteHook,
  issueHook,
  mergeRequestHook,
  noteHook,
  pipelineHook,
  projectHook,
} from "./payload.js";
import { reviewersInHook } from "./reviewers.js";
import { toDeployment, toPipeline } from "./runs.js";

function stepIn(
  { user, changes, object_attributes: request }: GitLabMergeRequestHook,
  change: ForgeChange,
): ChangeStep | undefined {
  const step = (action: ChangeStep["action"], at: number | null | undefined = null): ChangeStep => ({
    action,
    at: at ?? request.updated_at,
    actor: toAccount(user),
  });
  if (request.action === "open") return step("open", request.created_at);
  if (request.action === "reopen") return step("reopen");
  if (request.action === "close") return step("close", request.closed_at);
  if (request.action === "merge") return step("merge", request.merged_at);
  // Older versions show the change only in the title's prefix.
  const title = changes?.title?.previous;
  const titleMoved = typeof title === "string" && isDraftTitle(title) !== isDraftTitle(change.title);
  const wasDraft = changes?.draft?.previous ?? (titleMoved ? isDraftTitle(title) : change.isDraft);
  return request.action === "update" && wasDraft !== change.isDraft
    ? step(change.isDraft ? "draft" : "ready")
    : undefined;
}

function reviewsIn({ user, changes, object_attributes: request }: GitLabMergeRequestHook): ChangeReview[] {
  const actor = toAccount(user);
  const isRejecting = (
    reviewers: { id?: number | null | undefined; state?: string | null | undefined }[] = [],
  ): boolean => reviewers.some(({ id, state }) => id === actor?.id && state === "requested_changes");
  const approves = request.action === "approval" || request.action === "approved";
  if (!actor || !(approves || (isRejecting(changes?.reviewers?.current) && !isRejecting(changes?.reviewers?.previous))))
    return [];
  // Older versions send no `actioned_at`, and an approval does not move `updated_at`, so the time is only a guess.
  return [
    {
      ...verdict(approves ? "approved" : "rejected", actor, request.actioned_at ?? request.updated_at),
      isTimeGuessed: true,
      isUndated: !request.actioned_at,
    },
  ];
}

function fromNote(
  connection: string,
  { event_type, user, project, merge_request: request, object_attributes: note }: GitLabNoteHook,
): ProjectReport {
  const change = toChange(toProject(connection, project, project.id ?? request.target_project_id), request);
  // When a note is edited, `user` is whoever edited it, and the note was counted when it was written.
  const isWriter = (user.id ?? note.author_id) === note.author_id;
  const written = comment(
    { ...note, internal: note.internal || event_type === "confidential_note" },
    toAccount(user, note.author_id),
  );
  const reviews = note.system || !isWriter ? [] : [written];
  if (!written.isRestricted) return changeReportFromHook(change, undefined, { reviews });
  // We report only the review. An update to the change itself would show ordinary readers when an internal note was
  // written.
  return { project: change.project, at: change.updatedAt, about: change, events: reviewEvents(change.author, reviews) };
}

function fromDeployment(connection: string, payload: unknown): ProjectReport | undefined {
  const hook = read(deploymentHook, payload);
  const { deployment_id: id, status, status_changed_at: created_at, environment: name } = hook;
  const project = toProject(connection, hook.project, hook.project.id);
  // Only the commit's address has the whole hash, which is what a poll gives.
  const sha = /\/([0-9a-f]{40,64})$/.exec(hook.commit_url ?? "")?.[1] ?? hook.short_sha;
  return runReport(project, [toDeployment(project, { id, status, environment: { name }, created_at, sha })]);
}

function fromProject(connection: string, payload: unknown): ProjectReport {
  const hook = read(projectHook, payload);
  const project = toProject(connection, { ...hook, visibility: hook.project_visibility }, hook.project_id);
  const lifecycle = hook.event_name === "project_destroy" ? "deleted" : undefined;
  return {
    project: { ...project, formerPath: hook.old_path_with_namespace ?? undefined, lifecycle },
    at: hook.updated_at,
  };
}

/**
 * The form of our secret decides between a signature and a plain token, so that a sender cannot choose the weaker
 * check.
 */
function faultIn(headers: IncomingHttpHeaders, secret: string, body?: Buffer): string | undefined {
  if (!secret.startsWith("whsec_")) {
    const token = headers["x-gitlab-token"];
    if (typeof token === "string" && matchesSecret(token, hashSecret(secret))) return undefined;
    return "X-Gitlab-Token is missing or wrong. Set the webhook's secret token to this connection's secret.";
  }
  try {
    if (body || !headers["webhook-signature"])
      new Webhook(secret).verify(body ?? "", headers as Record<string, string>, { jsonParse: false });
    return undefined;
  } catch (error) {
    return `webhook-signature does not hold (${messageOf(error)}). Set this connection's secret to the webhook's signing token.`;
  }
}

export const gitlabHooks: ProjectHooks = {
  faultIn,

  toReport(payload, { name }, headers) {
    if (!isObject(payload)) return undefined;
    if (/^project_(create|update|rename|transfer|destroy)$/.test(textIn(payload, "event_name")))
      return fromProject(name, payload);
    switch (payload.object_kind) {
      case "merge_request": {
        const hook = read(mergeRequestHook, payload);
        const { user, project, object_attributes: request } = hook;
        const author = user?.id === request.author_id ? user : undefined;
        const change = toChange(toProject(name, project, project.id ?? request.target_project_id), {
          ...request,
          author,
          labels: hook.labels ?? request.labels,
        });
        const commit = request.oldrev && request.last_commit?.id;
        const pushes = commit ? [pushed(commit, toAccount(user), request.updated_at)] : [];
        return changeReportFromHook(change, stepIn(hook, change), {
          reviews: reviewsIn(hook),
          reviewers: reviewersInHook(hook),
          pushes,
        });
      }
      case "note": {
        const isOnChange = textIn(payload.object_attributes, "noteable_type") === "MergeRequest";
        const isConfidential = headers["x-gitlab-event"] === "Confidential Note Hook";
        return isOnChange
          ? fromNote(name, { ...read(noteHook, payload), ...(isConfidential && { event_type: "confidential_note" }) })
          : undefined;
      }
      case "issue": {
        const {
          event_type,
          user,
          labels,
          project: given,
          object_attributes: issue,
          assignees,
          assignee,
          changes,
        } = read(issueHook, payload);
        const isMarked = event_type === "confidential_issue" || headers["x-gitlab-event"] === "Confidential Issue Hook";
        const project = toProject(name, given, given.id ?? issue.project_id);
        const action = issue.action === "close" ? "closed" : issue.action === "reopen" && "reopened";
        const at = (action === "closed" && issue.closed_at) || issue.updated_at;
        return issueReport({
          ...toIssue(name, project, {
            ...issue,
            author: user?.id === issue.author_id ? user : undefined,
            labels: labels ?? issue.labels,
            assignees: assignees ?? (assignee && [assignee]),
            confidential: isMarked || issue.confidential,
          }),
          steps: action ? [{ action, at, actor: toAccount(user) }] : [],
          isAssignment: changes?.assignees !== undefined,
        });
      }
      case "pipeline": {
        const { project: given, object_attributes: pipeline, merge_request, commit } = read(pipelineHook, payload);
        const project = toProject(name, given, given.id);
        // A hook names the source branch in place of the ref, so only the title shows a trial merge.
        const isTrialMerge =
          commit?.title?.startsWith(`Merge branch '${pipeline.ref}' into `) ||
          /^Merge [0-9a-f]{40} into /.test(commit?.title ?? "");
        const request =
          pipeline.source === "merge_request_event" && merge_request
            ? { iid: merge_request.iid, isTrialMerge }
            : undefined;
        return runReport(project, [toPipeline(project, given, pipeline, request)]);
      }
      case "deployment":
        return fromDeployment(name, payload);
      default:
        return undefined;
    }
  },
};
