import { z } from "zod";
import { remembered } from "../../util/collections.js";
import { type Api, ifShown } from "../common/api.js";
import { read } from "../common/payload.js";
import type { ReviewerChange } from "../kit/forge.js";
import { toAccount } from "./mapping.js";
import {
  type GitLabMergeRequest,
  type GitLabMergeRequestHook,
  type GitLabNote,
  type GitLabUser,
  user,
} from "./payload.js";

// This file finds who was asked for a review, and whose approval ended, in hooks and in system notes.

/** A hook does not say whose approvals a push reset. It shares this name with the first of those that a note lists. */
const RESET = "reset";

const PHRASES: [RegExp, ReviewerChange["action"]][] = [
  [/^requested review from (.*?)(?: and removed review request for .*)?$/, "reviewerRequested"],
  [/^(?:requested review from .* and )?removed review request for (.*)$/, "reviewerRemoved"],
  [/^reset approvals from (.*)$/, "dismissed"],
];

const users = z.array(user);

export type UserFinder = (login: string) => Promise<GitLabUser | undefined>;

/** Asks for each login once. */
export function userFinder(api: Api): UserFinder {
  const found = new Map<string, Promise<GitLabUser | undefined>>();
  return (username) =>
    remembered(found, username, async () => read(users, (await ifShown(api.get("/users", { username }))) ?? [])[0]);
}

/** A note has only logins. The merge request and its notes show nearly all of their accounts, and `find` gives the rest. */
export async function reviewersInNotes(
  request: GitLabMergeRequest,
  notes: readonly GitLabNote[],
  find: UserFinder,
): Promise<ReviewerChange[]> {
  const present = request.reviewers ?? [];
  const shown = new Map([...notes.map(({ author }) => author), ...present].map((one) => [one.username, one]));
  const changes: ReviewerChange[] = [];
  for (const { system, body, author, created_at: at } of notes) {
    if (!system || !body) continue;
    const actor = toAccount(author);
    if (body.startsWith("unapproved this merge request"))
      changes.push({ action: "dismissed", at, actor, object: actor });
    for (const [phrase, action] of PHRASES) {
      const logins = phrase.exec(body)?.[1]?.match(/(?<=@)[\w.-]+/g) ?? [];
      for (const [index, login] of logins.entries()) {
        const object = toAccount(shown.get(login) ?? (await find(login)));
        if (object)
          changes.push({ action, at, actor, object, stem: action === "dismissed" && index === 0 ? RESET : undefined });
      }
    }
  }
  const unnoted = present.filter(
    ({ id }) => !changes.some(({ action, object }) => action === "reviewerRequested" && object?.id === id),
  );
  const opening = { at: request.created_at, actor: toAccount(request.author) };
  return [...changes, ...named("reviewerRequested", unnoted, opening)];
}

function named(
  action: ReviewerChange["action"],
  reviewers: readonly GitLabUser[],
  act: Pick<ReviewerChange, "at" | "actor">,
): ReviewerChange[] {
  return reviewers.flatMap((one) => (one.id == null ? [] : { ...act, action, object: toAccount(one) }));
}

export function reviewersInHook(hook: GitLabMergeRequestHook): ReviewerChange[] {
  const { action, system_action, created_at, actioned_at, updated_at } = hook.object_attributes;
  const act = { at: actioned_at ?? updated_at, actor: toAccount(hook.user) };
  if (action === "open") return named("reviewerRequested", hook.reviewers ?? [], { ...act, at: created_at });
  if (action === "unapproval" || action === "unapproved") {
    const dismissal = { ...act, action: "dismissed" as const, isUndated: !actioned_at };
    if (!system_action) return act.actor ? [{ ...dismissal, object: act.actor }] : [];
    // Only a poll can tell whose approvals ended when a push reset just those of code owners.
    return system_action === "approvals_reset_on_push" ? [{ ...dismissal, stem: RESET }] : [];
  }
  const { previous = [], current = [] } = hook.changes?.reviewers ?? {};
  const isAmong = (all: readonly GitLabUser[], { id }: GitLabUser): boolean => all.some((one) => one.id === id);
  return [
    ...named(
      "reviewerRequested",
      current.filter((one) => one.re_requested || !isAmong(previous, one)),
      act,
    ),
    ...named(
      "reviewerRemoved",
      previous.filter((one) => !isAmong(current, one)),
      act,
    ),
  ];
}
