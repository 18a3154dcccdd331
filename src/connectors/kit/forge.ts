import type { ChangeEvent, ChangeStatus } from "../../packs/software/vocabulary.js";
import { CHANGE_EVENTS, RELATION, RUN_EVENT, STATE, TYPE } from "../../packs/software/vocabulary.js";
import type { EntityRef } from "../../protocol/observation.js";
import { distinct } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import {
  type Account,
  aliasIn,
  belongsTo,
  type Cited,
  type Item,
  type Link,
  type Place,
  type Report,
  type SourceEvent,
  type StateChange,
  wholeSeconds,
} from "./report.js";

// What GitLab and GitHub have in common: changes, their reviews, issues, pipelines and deployments.

interface Numbered extends Cited {
  place: Place;
  number: number;
  title: string;
  createdAt: Micros;
  updatedAt: Micros;
}

export interface Change extends Numbered {
  /** Between the path and the number in what people call it. */
  sign: "!" | "#";
  author: Account | undefined;
  state: "open" | "closed" | "merged";
  isDraft: boolean;
  sourceBranch: string | null | undefined;
  targetBranch: string | null | undefined;
}

export interface Step {
  action: "open" | "ready" | "draft" | "close" | "reopen" | "merge";
  at: Micros;
  actor?: Account | undefined;
}

export interface Review {
  occasion: string;
  at: Micros;
  actor: Account | undefined;
  isRestricted?: boolean | undefined;
  isTimeGuessed?: boolean | undefined;
}

export interface Issue extends Numbered {
  isOpen: boolean;
  closedAt: Micros | null | undefined;
  status: string;
  /** Null for no one; left out where the delivery does not say. */
  assignee: string | null | undefined;
  isRestricted?: boolean | undefined;
  ended?: Item["ended"];
  links: Link[];
}

export type RunResult = "success" | "failure" | "cancelled";

const ISSUE_KEYS_KEPT = 10;

/** At one instant a state follows the events that led to it, and a merge is the last word. */
const STATUS_SEQUENCE: Record<ChangeStatus, number> = { draft: 10, open: 10, closed: 10, merged: 11 };

export function numberedRef(type: string, place: Place, sign: string, number: number): EntityRef {
  return { type, id: `${place.ref.id}${sign}${number}` };
}

function statusOf({ state, isDraft }: Pick<Change, "state" | "isDraft">): ChangeStatus {
  return state === "open" && isDraft ? "draft" : state;
}

function statusAt(at: Micros, value: ChangeStatus): StateChange {
  return { field: STATE.changeStatus, value, at, sequence: STATUS_SEQUENCE[value] };
}

function changeEvent(type: ChangeEvent, occasion: string, at: Micros, actor: Account | undefined): SourceEvent {
  return { type, occasion, at, actor, sequence: CHANGE_EVENTS.indexOf(type) };
}

/** `status` is the change's own after the step. */
function eventsOf({ action, at, actor }: Step, status: ChangeStatus, { author }: Change): SourceEvent[] {
  const recurring = (type: ChangeEvent, stem: string, by: Account | undefined): SourceEvent[] => [
    changeEvent(type, `${stem}/${wholeSeconds(at)}`, at, by),
  ];
  if (action === "merge") return [changeEvent("software.change_merged", "merged", at, actor)];
  if (action === "close") return recurring("software.change_closed", "closed", actor);
  if (action === "draft") return recurring("software.change_drafted", "drafted", actor);
  return status === "open" ? recurring("software.review_requested", "ready", author) : [];
}

/** A review is by a person other than the author. */
export function reviewEvents(author: Account | undefined, reviews: readonly Review[]): SourceEvent[] {
  return reviews
    .filter(({ actor }) => actor?.id !== author?.id && !actor?.isBot)
    .map((review) => ({
      ...review,
      ...changeEvent("software.review_completed", review.occasion, review.at, review.actor),
    }));
}

/** Branches are often in lower case. What only looks like a key, such as UTF-8, joins nothing. */
function issueKeysIn({ title, sourceBranch }: Change): string[] {
  const keys = `${title} ${sourceBranch ?? ""}`
    .toUpperCase()
    .match(/(?<![A-Z0-9])[A-Z][A-Z0-9]{1,30}(_[A-Z0-9]{1,30})?-\d{1,9}(?![A-Z0-9])/g);
  // In `fix_ENG-12` the key may or may not begin before the underscore.
  return distinct((keys ?? []).flatMap((key) => [key, key.replace(/^.*_/, "")])).slice(0, ISSUE_KEYS_KEPT);
}

function changeReport(change: Change, at: Micros, events: SourceEvent[], states: StateChange[]): Report {
  const { place, ref, evidence, title, number, createdAt, updatedAt } = change;
  const attributes = {
    key: `${place.path}${change.sign}${number}`,
    source_branch: change.sourceBranch ?? undefined,
    target_branch: change.targetBranch ?? undefined,
  };
  const implemented = issueKeysIn(change).map((key) => ({
    subject: aliasIn("jira", key),
    relation: RELATION.implementedBy,
    target: ref,
  }));
  const links = [belongsTo(ref, place.ref), ...implemented];
  const status = statusOf(change);
  return {
    place,
    at,
    about: { ref, evidence },
    item: {
      name: title,
      attributes,
      createdAt,
      updatedAt,
      isOpen: change.state === "open",
      links,
      locator: String(number),
    },
    events: [changeEvent("software.change_opened", "opened", createdAt, change.author), ...events],
    states:
      states.at(-1)?.value === status
        ? states
        : [...states, statusAt(Math.max(updatedAt, states.at(-1)?.at ?? 0), status)],
  };
}

/** A hook tells of one step at most. It also says how things stand, so one that never arrived is made good by the next. */
export function changeHooked(change: Change, step: Step | undefined, reviews: readonly Review[] = []): Report {
  const status = statusOf(change);
  const events = step
    ? eventsOf(step, status, change).map((event) => ({
        ...event,
        isTimeGuessed: step.action !== "open" && step.action !== "merge",
      }))
    : [];
  return changeReport(
    change,
    change.updatedAt,
    [...events, ...reviewEvents(change.author, reviews)],
    step ? [statusAt(step.at, status)] : [],
  );
}

/** From its whole history, with the steps after its opening. */
export function changePolled(change: Change, at: Micros, later: readonly Step[], reviews: readonly Review[]): Report {
  const steps = later.toSorted((a, b) => a.at - b.at);
  const firstToggle = steps.find(({ action }) => action === "ready" || action === "draft");
  let isDraft = firstToggle ? firstToggle.action === "ready" : change.isDraft;
  let state: Change["state"] = "open";
  const events: SourceEvent[] = [];
  const states: StateChange[] = [];
  for (const step of [{ action: "open", at: change.createdAt } as const, ...steps]) {
    const before = statusOf({ state, isDraft });
    if (step.action === "ready" || step.action === "draft") isDraft = step.action === "draft";
    else state = ({ open: "open", reopen: "open", close: "closed", merge: "merged" } as const)[step.action];
    // A step may be on record twice, and a merge closes too.
    if (step.action !== "open" && statusOf({ state, isDraft }) === before) continue;
    events.push(...eventsOf(step, statusOf({ state, isDraft }), change));
    states.push(statusAt(step.at, statusOf({ state, isDraft })));
    if (state === "merged") break;
  }
  return changeReport(change, at, [...events, ...reviewEvents(change.author, reviews)], states);
}

export function issueReport(issue: Issue, at: Micros = issue.updatedAt): Report {
  const { place, ref, evidence, title, number, createdAt, updatedAt, isOpen, assignee, isRestricted, ended } = issue;
  const since = isOpen ? updatedAt : (issue.closedAt ?? updatedAt);
  const links = [...(ended === "archived" ? [] : [belongsTo(ref, place.ref)]), ...issue.links];
  return {
    place,
    at,
    about: { ref, evidence },
    item: {
      name: title,
      attributes: { key: `${place.path}#${number}` },
      createdAt,
      updatedAt,
      isOpen,
      links,
      locator: String(number),
      isRestricted,
      ended,
    },
    states: [
      { field: STATE.lifecycleStage, value: "todo", at: createdAt, sequence: 0 },
      { field: STATE.lifecycleStage, value: isOpen ? "todo" : "done", at: since, sequence: 1 },
      { field: STATE.status, value: issue.status, at: since },
      ...(assignee === undefined
        ? []
        : [{ field: STATE.assignee, value: assignee === null ? undefined : `@${assignee}`, at: updatedAt }]),
    ],
  };
}

export interface Run {
  kind: keyof typeof RUN_EVENT;
  id: string | number;
  result: RunResult | undefined;
  finishedAt: Micros;
  attributes: Record<string, unknown>;
  evidence: Cited["evidence"];
}

/** Nothing, while it has no result. */
export function runReport(
  place: Place,
  { kind, id, result, finishedAt, attributes, evidence }: Run,
  at: Micros = finishedAt,
): Report | undefined {
  if (!result) return undefined;
  const event = {
    type: RUN_EVENT[kind],
    occasion: `${kind}/${id}/${result}`,
    at: finishedAt,
    attributes: { result, ...attributes },
  };
  return { place, at, about: { ref: place.ref, evidence }, events: [event] };
}

export function repositoryRef(connection: string, number: number): EntityRef {
  return { type: TYPE.repository, id: `${connection}/${number}` };
}
