import type { JsonObject } from "../util/json.js";

/** How a domain's subjects nest: items lie in groups, and groups have owners. */
export interface Hierarchy {
  /** The relations that lead from a subject to what contains or owns it. Scopes and roll-ups follow them. */
  parentRelations: readonly string[];
  ownerType: string;
  /** A roll-up to the owner's type falls back to a group that has no owner. */
  groupType: string;
  /** What answers call a group. */
  groupField: string;
  /** Subjects of these types have nothing below them, which saves looking. */
  itemTypes: readonly string[];
}

/** A metric in one window. */
export interface MetricLevel {
  median: number | undefined;
  isLowerBound: boolean;
  /** How many samples are finished, and how many are waits that are still open. */
  count: number;
  open: number;
  /** This is in the form that tools take, and undefined if no part of the window is covered. */
  window: string | undefined;
}

/** How a metric stands for one owner: the medians and sizes of its recent and its usual samples. */
export interface MetricSummary {
  recent: MetricLevel;
  usual: MetricLevel;
  unit: string | undefined;
  /** The smallest rise that `shift` would likely notice, as a factor. It is undefined if the samples are too few. */
  detectableFactor: number | undefined;
}

/**
 * All that the runtime knows of one domain, as data and pure functions. The layers that a pack is built from cannot
 * import it, so they find it on the view.
 */
export interface Pack {
  /** Raise this when a change to code, and not to the data below, can change a verdict. All is then judged again. */
  revision: number;
  hierarchy: Hierarchy;
  /** Measures and rules are written as a user would write them, and pass the same schemas. */
  measures: readonly object[];
  rules: readonly object[];
  /** Events of these types mean that a person did something, so one whose actor is a bot is left out of every read. */
  peopleOnlyEvents: readonly string[];
  /** Every owner always has some Signals of these types, so a briefing counts them and does not list them. */
  backlogSignals: readonly string[];
  /** What a metric's samples are called in a sentence, if not "samples". */
  sampleNouns: Readonly<Record<string, string>>;
  /** The sections that `inspect` adds for an owner, by name. */
  ownerSections: Readonly<Record<string, { metric: string; present(summary: MetricSummary): JsonObject }>>;
  /** Splits what people call an item into an alias of its group and the end of its own id, if the text has that form. */
  splitItemKey(text: string): { groupAlias: string; suffix: string } | undefined;
}
