import type { ChangeEvent, ChangeStatus } from "../../packs/software/vocabulary.js";
import { CHANGE_EVENTS, RELATION, RUN_EVENT, STATE, TYPE } from "../../packs/software/vocabulary.js";
import type { EntityRef } from "../../protocol/observation.js";
import { distinct } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import type { RelationLink } from "../common/emitted-state.js";
import type { CitedEntity } from "../common/evidence.js";
import { wholeSeconds } from "../common/payload.js";
import { issueKeyAlias } from "./aliases.js";
import type { Project, ProjectReport, ReportedItem, SourceEvent, StateChange, VendorAccount } from "./report.js";
import { belongsTo } from "./report.js";

// This file maps what all forges have in common to reports: changes, their reviews, issues, pipelines and deployments.

interface Numbered extends CitedEntity {
  project: Project;
  number: number;
  title: string;
  createdAt: Micros;
  updatedAt: Micros;
}

export interface ForgeChange extends Numbered {
  /** The character between the path and the number in the change's usual name, as in `acme/api!12`. */
  sign: "!" | "#";
  author: VendorAccount | undefined;
  state: "open" | "closed" | "merged";
  isDraft: boolean;
  sourceBranch: string | null | undefined;
  targetBranch: string | null | undefined;
}

export interface ChangeStep {
  action: "open" | "ready" | "draft" | "close" | "reopen" | "merge";
  at: Micros;
  actor?: VendorAccount | undefined;
}

export interface ChangeReview {
  occasion: string;
  at: Micros;
  actor: VendorAccount | undefined;
  isRestricted?: boolean | undefined;
  isTimeGuessed?: boolean | undefined;
}

export interface ForgeIssue extends Numbered {
  isOpen: boolean;
  closedAt: Micros | null | undefined;
  status: string;
  /** This is null if no one is assigned, and undefined if the delivery does not say. */
  assignee: string | null | undefined;
  isRestricted?: boolean | undefined;
  ended?: ReportedItem["ended"];
  links: RelationLink[];
}

export type RunResult = "success" | "failure" | "cancelled";

const ISSUE_KEYS_KEPT = 10;

/**
 * These order facts that have the same time: a status comes after the events that led to it, and "merged" comes last.
 */
const STATUS_SEQUENCE: Record<ChangeStatus, number> = { draft: 10, open: 10, closed: 10, merged: 11 };

export function numberedRef(type: string, project: Project, sign: string, number: number): EntityRef {
  return { type, id: `${project.ref.id}${sign}${number}` };
}

function statusOf({ state, isDraft }: Pick<ForgeChange, "state" | "isDraft">): ChangeStatus {
  return state === "open" && isDraft ? "draft" : state;
}

function statusAt(at: Micros, value: ChangeStatus): StateChange {
  return { field: STATE.changeStatus, value, at, sequence: STATUS_SEQUENCE[value] };
}

function changeEvent(type: ChangeEvent, occasion: string, at: Micros, actor: VendorAccount | undefined): SourceEvent {
  return { type, occasion, at, actor, sequence: CHANGE_EVENTS.indexOf(type) };
}

/** Gives the events that one step makes. `status` is the change's status after the step. */
function eventsOf({ action, at, actor }: ChangeStep, status: ChangeStatus, { author }: ForgeChange): SourceEvent[] {
  const recurring = (type: ChangeEvent, stem: string, by: VendorAccount | undefined): SourceEvent[] => [
    changeEvent(type, `${stem}/${wholeSeconds(at)}`, at, by),
  ];
  if (action === "merge") return [changeEvent("software.change_merged", "merged", at, actor)];
  if (action === "close") return recurring("software.change_closed", "closed", actor);
  if (action === "draft") return recurring("software.change_drafted", "drafted", actor);
  return status === "open" ? recurring("software.review_requested", "ready", author) : [];
}

/** Only the response of a person other than the author counts as a review. */
export function reviewEvents(author: VendorAccount | undefined, reviews: readonly ChangeReview[]): SourceEvent[] {
  return reviews
    .filter(({ actor }) => actor?.id !== author?.id && !actor?.isBot)
    .map((review) => ({
      ...review,
      ...changeEvent("software.review_completed", review.occasion, review.at, review.actor),
    }));
}

/**
 * Finds issue keys in the title and the branch, in any case, since branches are often in lower case. A false match such
 * as UTF-8 is harmless, because no issue has that alias.
 */
function issueKeysIn({ title, sourceBranch }: ForgeChange): string[] {
  const keys = `${title} ${sourceBranch ?? ""}`
    .toUpperCase()
    .match(/(?<![A-Z0-9])[A-Z][A-Z0-9]{1,30}(_[A-Z0-9]{1,30})?-\d{1,9}(?![A-Z0-9])/g);
  // In `fix_ENG-12` the key may or may not begin before the underscore.
  return distinct((keys ?? []).flatMap((key) => [key, key.replace(/^.*_/, "")])).slice(0, ISSUE_KEYS_KEPT);
}

function changeReport(change: ForgeChange, at: Micros, events: SourceEvent[], states: StateChange[]): ProjectReport {
  const { project, ref, evidence, title, number, createdAt, updatedAt } = change;
  const attributes = {
    key: `${project.path}${change.sign}${number}`,
    source_branch: change.sourceBranch ?? undefined,
    target_branch: change.targetBranch ?? undefined,
  };
  const implemented = issueKeysIn(change).map((key) => ({
    subject: issueKeyAlias(key),
    relation: RELATION.implementedBy,
    target: ref,
  }));
  const links = [belongsTo(ref, project.ref), ...implemented];
  const status = statusOf(change);
  return {
    project,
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

/**
 * A hook describes one step at most. It also gives the change's current status, so the next hook repairs the status if
 * one is lost.
 */
export function changeReportFromHook(
  change: ForgeChange,
  step: ChangeStep | undefined,
  reviews: readonly ChangeReview[] = [],
): ProjectReport {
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

/** Makes a report by replaying a change's whole history. `later` holds the steps after its opening. */
export function changeReportFromHistory(
  change: ForgeChange,
  at: Micros,
  later: readonly ChangeStep[],
  reviews: readonly ChangeReview[],
): ProjectReport {
  const steps = later.toSorted((a, b) => a.at - b.at);
  const firstToggle = steps.find(({ action }) => action === "ready" || action === "draft");
  let isDraft = firstToggle ? firstToggle.action === "ready" : change.isDraft;
  let state: ForgeChange["state"] = "open";
  const events: SourceEvent[] = [];
  const states: StateChange[] = [];
  for (const step of [{ action: "open", at: change.createdAt } as const, ...steps]) {
    const before = statusOf({ state, isDraft });
    if (step.action === "ready" || step.action === "draft") isDraft = step.action === "draft";
    else state = ({ open: "open", reopen: "open", close: "closed", merge: "merged" } as const)[step.action];
    // We skip a step that changes nothing, because a vendor may list one step twice.
    if (step.action !== "open" && statusOf({ state, isDraft }) === before) continue;
    events.push(...eventsOf(step, statusOf({ state, isDraft }), change));
    states.push(statusAt(step.at, statusOf({ state, isDraft })));
    if (state === "merged") break;
  }
  return changeReport(change, at, [...events, ...reviewEvents(change.author, reviews)], states);
}

export function issueReport(issue: ForgeIssue, at: Micros = issue.updatedAt): ProjectReport {
  const { project, ref, evidence, title, number, createdAt, updatedAt, isOpen, assignee, isRestricted, ended } = issue;
  const since = isOpen ? updatedAt : (issue.closedAt ?? updatedAt);
  const links = [...(ended === "archived" ? [] : [belongsTo(ref, project.ref)]), ...issue.links];
  return {
    project,
    at,
    about: { ref, evidence },
    item: {
      name: title,
      attributes: { key: `${project.path}#${number}` },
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

export interface ForgeRun {
  kind: keyof typeof RUN_EVENT;
  id: string | number;
  result: RunResult | undefined;
  finishedAt: Micros;
  attributes: Record<string, unknown>;
  evidence: CitedEntity["evidence"];
}

/** Reports a pipeline or a deployment. It returns nothing for one that has no result. */
export function runReport(
  project: Project,
  { kind, id, result, finishedAt, attributes, evidence }: ForgeRun,
  at: Micros = finishedAt,
): ProjectReport | undefined {
  if (!result) return undefined;
  const event = {
    type: RUN_EVENT[kind],
    occasion: `${kind}/${id}/${result}`,
    at: finishedAt,
    attributes: { result, ...attributes },
  };
  return { project, at, about: { ref: project.ref, evidence }, events: [event] };
}

export function repositoryRef(connection: string, number: number): EntityRef {
  return { type: TYPE.repository, id: `${connection}/${number}` };
}
