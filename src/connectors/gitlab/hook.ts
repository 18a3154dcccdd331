import { hashSecret, matchesSecret } from "../../identity/keys.js";
import { isObject } from "../../protocol/json.js";
import type { Observation } from "../../protocol/observation.js";
import { parseShape } from "../../protocol/schema.js";
import type { Micros } from "../../protocol/time.js";
import type { ChangeEvent } from "../../protocol/vocabulary.js";
import type { Connection } from "../connection.js";
import type { Delivery, HookReceiver } from "../hook.js";
import { isDraft, isDraftTitle, MergeRequestFacts, statusOf, wholeSeconds } from "./facts.js";
import {
  type MergeRequest,
  type MergeRequestHook,
  mergeRequestHook,
  type NoteHook,
  noteHook,
  type Project,
  type User,
} from "./payload.js";

/** The names that GitLab gives to the accounts behind access tokens and service accounts. */
const BOT_NAME = /^((project|group)_\d+_bot|service_account_)/;

function isFollowed({ projects, groups }: Connection, { path_with_namespace }: Project, projectId: number): boolean {
  if (!projects && !groups) return true;
  const path = path_with_namespace.toLowerCase();
  return Boolean(
    projects?.some((project) => project.toLowerCase() === path || project === String(projectId)) ||
      groups?.some((group) => path.startsWith(`${group.toLowerCase()}/`)),
  );
}

/** A review is by a person other than the author. */
function isReviewer({ bots }: Connection, request: MergeRequest, id: number, { bot, username }: User): boolean {
  const isListed = bots.some(
    (name) => name.replace(/^@/, "").toLowerCase() === username.toLowerCase() || name === String(id),
  );
  return id !== request.author_id && !bot && !isListed && !BOT_NAME.test(username);
}

function wasDraft({ changes, object_attributes: request }: MergeRequestHook): boolean {
  // Older versions show the change only in the title's prefix.
  const title = changes?.title?.previous;
  const titleMoved = typeof title === "string" && isDraftTitle(title) !== isDraftTitle(request.title);
  return changes?.draft?.previous ?? (titleMoved ? isDraftTitle(title) : isDraft(request));
}

function actionEvents(hook: MergeRequestHook, facts: MergeRequestFacts, connection: Connection): Observation[] {
  const { user, object_attributes: request } = hook;
  const recurring = (
    type: ChangeEvent,
    action: string,
    actor: number | null | undefined,
    at: Micros = request.updated_at,
  ): Observation[] => [facts.event(type, `${action}/${wholeSeconds(at)}`, at, actor)];
  const readyIfOpen = (at?: Micros): Observation[] =>
    statusOf(request) === "open" ? recurring("software.review_requested", "ready", request.author_id, at) : [];
  switch (request.action) {
    case "open":
      return readyIfOpen(request.created_at);
    case "reopen":
      return readyIfOpen();
    case "update":
      if (wasDraft(hook) === isDraft(request)) return [];
      return isDraft(request) ? recurring("software.change_drafted", "drafted", user?.id) : readyIfOpen();
    case "close":
      return recurring("software.change_closed", "closed", user?.id);
    case "merge":
      return [facts.event("software.change_merged", "merged", request.merged_at ?? request.updated_at, user?.id)];
    case "approval":
    case "approved":
      if (user?.id == null || !isReviewer(connection, request, user.id, user)) return [];
      // An approval does not move `updated_at`, which is all that versions without `actioned_at` send.
      return recurring(
        "software.review_completed",
        `approved/${user.id}`,
        user.id,
        request.actioned_at ?? request.updated_at,
      );
    default:
      return [];
  }
}

function fromMergeRequest(hook: MergeRequestHook, delivery: Delivery): Observation[] {
  const { user, project, object_attributes: request } = hook;
  const facts = new MergeRequestFacts(delivery, project, request);
  if (!isFollowed(delivery.connection, project, facts.projectId)) return [];
  const actor = user?.id == null ? [] : [facts.person(user.id, user, request.updated_at)];
  return [...facts.snapshot(), ...actionEvents(hook, facts, delivery.connection), ...actor];
}

function fromNote(
  { event_type, user, project, merge_request: request, object_attributes: note }: NoteHook,
  delivery: Delivery,
): Observation[] {
  const isInternal = Boolean(note.internal || note.confidential || event_type === "confidential_note");
  const facts = new MergeRequestFacts(delivery, project, request, isInternal);
  if (!isFollowed(delivery.connection, project, facts.projectId)) return [];
  // The snapshot's times would tell ordinary readers that an internal note was written.
  const snapshot = isInternal ? [] : facts.snapshot();
  if (note.system || !isReviewer(delivery.connection, request, note.author_id, user)) return snapshot;
  const review = facts.event("software.review_completed", `note/${note.id}`, note.created_at, note.author_id);
  // When a note is edited, `user` is whoever edited it.
  const isWriter = (user.id ?? note.author_id) === note.author_id;
  return [...snapshot, review, ...(isWriter ? [facts.person(note.author_id, user, note.created_at)] : [])];
}

export const gitlabHooks: HookReceiver = {
  mend: "X-Gitlab-Token is missing or wrong. Set the webhook's secret token to this connection's secret.",

  isAuthentic(headers, secret) {
    const token = headers["x-gitlab-token"];
    return typeof token === "string" && matchesSecret(token, hashSecret(secret));
  },

  toObservations(body, delivery) {
    if (!isObject(body)) return [];
    if (body.object_kind === "merge_request")
      return fromMergeRequest(parseShape(mergeRequestHook, body, "INVALID_ARGUMENT"), delivery);
    const isOnMergeRequest =
      isObject(body.object_attributes) && body.object_attributes.noteable_type === "MergeRequest";
    return body.object_kind === "note" && isOnMergeRequest
      ? fromNote(parseShape(noteHook, body, "INVALID_ARGUMENT"), delivery)
      : [];
  },
};
