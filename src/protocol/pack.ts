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

/** How a metric stands for one owner: the medians and sizes of its recent and its usual samples. */
export interface MetricSummary {
  recent: number | undefined;
  usual: number | undefined;
  unit: string | undefined;
  recentCount: number;
  usualCount: number;
  /** The smallest rise that `shift` would likely notice, as a factor. It is undefined if the samples are too few. */
  detectableFactor: number | undefined;
}

/**
 * All that the runtime knows of one domain, as data and pure functions. The layers that a pack is built from cannot
 * import it, so they find it on the view.
 */
export interface Pack {
  hierarchy: Hierarchy;
  /** Measures and rules are written as a user would write them, and pass the same schemas. */
  measures: readonly object[];
  rules: readonly object[];
  /** Every owner always has some Signals of these types, so a briefing counts them and does not list them. */
  backlogSignals: readonly string[];
  /** What a metric's samples are called in a sentence, if not "samples". */
  sampleNouns: Readonly<Record<string, string>>;
  /** The sections that `inspect` adds for an owner, by name. */
  ownerSections: Readonly<Record<string, { metric: string; present(summary: MetricSummary): JsonObject }>>;
  /** Splits what people call an item into an alias of its group and the end of its own id, if the text has that form. */
  splitItemKey(text: string): { groupAlias: string; suffix: string } | undefined;
}
