import type { Series } from "../projections/fold.js";
import { distinct } from "../protocol/order.js";
import type { Rule } from "../protocol/rule.js";
import type { Change, SignalStatus } from "../protocol/signal.js";
import type { Verdict } from "./conditions/condition.js";

/** What a Signal says, frozen when it is judged. */
export interface Statement {
  status: SignalStatus;
  title: string;
  description: string;
  change?: Change;
  rule: Rule;
  /** Observation ids. */
  evidence: string[];
  /** The observations that a reader must be allowed: the evidence, and whatever else the Signal gives away. */
  basis: string[];
}

function seriesName({ metric, dimensions }: Series): string {
  const pairs = Object.entries(dimensions).map(([key, value]) => `${key}=${value}`);
  return pairs.length > 0 ? `${metric} (${pairs.sort().join(", ")})` : metric;
}

/** Names no entity: a name is a claim of its own, which the reader of the evidence may not be allowed. */
export function fromVerdict(
  rule: Rule,
  series: Series,
  verdict: Verdict,
  evidence: string[],
  basis: string[],
): Statement {
  const finding = `${seriesName(series)} ${verdict.finding}`;
  return {
    status: verdict.holds ? "open" : "resolved",
    title: rule.title ?? (verdict.holds ? `${rule.name}: ${finding}` : rule.name),
    description: `${finding}.`,
    change: verdict.change,
    rule,
    evidence,
    basis: distinct([...evidence, ...basis]),
  };
}

/** An end that no sample brought about. */
export function endedBecause(reason: string, rule: Rule, evidence: string[]): Statement {
  return { status: "resolved", title: rule.title ?? rule.name, description: reason, rule, evidence, basis: evidence };
}

/** The same entry if it cites none of the withdrawn facts, and otherwise one without their numbers and names. */
export function withoutEvidence<Entry extends Statement>(entry: Entry, withdrawn: ReadonlySet<string>): Entry {
  const evidence = entry.evidence.filter((id) => !withdrawn.has(id));
  if (evidence.length === entry.evidence.length) return entry;
  const title = entry.rule.title ?? entry.rule.name;
  return { ...entry, title, description: "Its evidence was later corrected or erased.", change: undefined, evidence };
}
