import type { IncomingHttpHeaders } from "node:http";
import { Webhook } from "standardwebhooks";
import { hashSecret, matchesSecret } from "../../identity/secret.js";
import { messageOf } from "../../util/errors.js";
import { isObject } from "../../util/json.js";
import {
  type Change,
  changeHooked,
  issueReport,
  type Review,
  reviewEvents,
  runReport,
  type Step,
} from "../kit/forge.js";
import type { HookReceiver } from "../kit/hook.js";
import { read, textIn } from "../kit/payload.js";
import type { Report } from "../kit/report.js";
import {
  comment,
  isDraftTitle,
  toAccount,
  toChange,
  toDeployment,
  toIssue,
  toPipeline,
  toPlace,
  verdict,
} from "./mapping.js";
import {
  deploymentHook,
  issueHook,
  type MergeRequestHook,
  mergeRequestHook,
  type NoteHook,
  noteHook,
  pipelineHook,
  projectHook,
} from "./payload.js";

function stepIn({ user, changes, object_attributes: request }: MergeRequestHook, change: Change): Step | undefined {
  const step = (action: Step["action"], at: number | null | undefined = null): Step => ({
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

function reviewsIn({ user, changes, object_attributes: request }: MergeRequestHook): Review[] {
  const actor = toAccount(user);
  const isRejecting = (
    reviewers: { id?: number | null | undefined; state?: string | null | undefined }[] = [],
  ): boolean => reviewers.some(({ id, state }) => id === actor?.id && state === "requested_changes");
  const approves = request.action === "approval" || request.action === "approved";
  if (!actor || !(approves || (isRejecting(changes?.reviewers?.current) && !isRejecting(changes?.reviewers?.previous))))
    return [];
  // An approval does not move `updated_at`, which is all that versions without `actioned_at` send.
  return [
    {
      ...verdict(approves ? "approved" : "rejected", actor, request.actioned_at ?? request.updated_at),
      isTimeGuessed: true,
    },
  ];
}

function fromNote(
  connection: string,
  { event_type, user, project, merge_request: request, object_attributes: note }: NoteHook,
): Report {
  const change = toChange(toPlace(connection, project, project.id ?? request.target_project_id), request);
  // When a note is edited, `user` is whoever edited it, and the note was counted when it was written.
  const isWriter = (user.id ?? note.author_id) === note.author_id;
  const written = comment(
    { ...note, internal: note.internal || event_type === "confidential_note" },
    toAccount(user, note.author_id),
  );
  const reviews = note.system || !isWriter ? [] : [written];
  if (!written.isRestricted) return changeHooked(change, undefined, reviews);
  // The change's own times would tell ordinary readers that an internal note was written.
  return { place: change.place, at: change.updatedAt, about: change, events: reviewEvents(change.author, reviews) };
}

function fromProject(connection: string, payload: unknown): Report {
  const hook = read(projectHook, payload);
  const place = toPlace(connection, { ...hook, visibility: hook.project_visibility }, hook.project_id);
  const lifecycle = hook.event_name === "project_destroy" ? "deleted" : undefined;
  return { place: { ...place, formerPath: hook.old_path_with_namespace ?? undefined, lifecycle }, at: hook.updated_at };
}

/** The secret's form chooses the scheme, so a sender cannot choose the weaker. */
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

export const gitlabHooks: HookReceiver = {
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
        const change = toChange(toPlace(name, project, project.id ?? request.target_project_id), {
          ...request,
          author,
        });
        return changeHooked(change, stepIn(hook, change), reviewsIn(hook));
      }
      case "note": {
        const isOnChange = textIn(payload.object_attributes, "noteable_type") === "MergeRequest";
        const isConfidential = headers["x-gitlab-event"] === "Confidential Note Hook";
        return isOnChange
          ? fromNote(name, { ...read(noteHook, payload), ...(isConfidential && { event_type: "confidential_note" }) })
          : undefined;
      }
      case "issue": {
        const { event_type, project, object_attributes: issue, assignees, assignee } = read(issueHook, payload);
        const isMarked = event_type === "confidential_issue" || headers["x-gitlab-event"] === "Confidential Issue Hook";
        const place = toPlace(name, project, project.id ?? issue.project_id);
        return issueReport(
          toIssue(name, place, {
            ...issue,
            assignees: assignees ?? (assignee && [assignee]),
            confidential: isMarked || issue.confidential,
          }),
        );
      }
      case "pipeline": {
        const { project, object_attributes: pipeline } = read(pipelineHook, payload);
        const place = toPlace(name, project, project.id);
        return runReport(place, toPipeline(place, project, pipeline));
      }
      case "deployment": {
        const { project, deployment_id: id, status, status_changed_at, environment } = read(deploymentHook, payload);
        const place = toPlace(name, project, project.id);
        return runReport(
          place,
          toDeployment(place, { id, status, environment: { name: environment }, created_at: status_changed_at }),
        );
      }
      default:
        return undefined;
    }
  },
};
