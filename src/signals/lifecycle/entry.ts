import type { EntityRef } from "../../protocol/observation.js";
import type { Severity, SignalStatus, ValueChange } from "../../protocol/signal.js";
import type { JsonObject } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import type { Verdict } from "../conditions/condition.js";
import type { Rule } from "../rule.js";

/** What a Signal says, frozen when it is judged. */
export interface Statement {
  status: SignalStatus;
  title: string;
  description: string;
  change?: ValueChange | undefined;
  details?: JsonObject | undefined;
  rule: Rule;
  /** Observation ids. */
  evidence: string[];
  /** Other observations that the Signal gives away, and so that a reader must be allowed too. */
  basis: string[];
}

/** Names no entity: a name is a claim of its own, which the reader of the evidence may not be allowed. */
export function fromVerdict(
  rule: Rule,
  { holds, finding, remark, change, details }: Verdict,
  evidence: string[],
  basis: string[],
): Statement {
  return {
    status: holds ? "open" : "resolved",
    title: rule.title ?? (holds ? `${rule.name}: ${finding}` : rule.name),
    description: remark ? `${finding}. ${remark}` : `${finding}.`,
    change,
    details,
    rule,
    evidence,
    basis,
  };
}

/** An end that no sample brought about. */
export function endedBecause(reason: string, rule: Rule, evidence: string[]): Statement {
  return { status: "resolved", title: rule.title ?? rule.name, description: reason, rule, evidence, basis: [] };
}

/** The same entry if it cites none of the withdrawn facts, and otherwise one without their numbers and names. */
export function withoutEvidence<Entry extends Statement & { note?: string | undefined }>(
  entry: Entry,
  withdrawn: ReadonlySet<string>,
): Entry {
  const evidence = entry.evidence.filter((id) => !withdrawn.has(id));
  if (evidence.length === entry.evidence.length) return entry;
  const title = entry.rule.title ?? entry.rule.name;
  const basis = [...entry.basis, ...entry.evidence.filter((id) => withdrawn.has(id))];
  const quotesIt = entry.change !== undefined && entry.note?.includes(String(entry.change.current));
  const rest = {
    title,
    description: "Its evidence was later corrected or erased.",
    change: undefined,
    details: undefined,
    evidence,
    basis,
  };
  return { ...entry, ...rest, note: quotesIt ? undefined : entry.note };
}

/** A log entry about a Signal. It holds no interned id, so it means the same in any database. */
export interface SignalEntry extends Statement {
  signal_id: string;
  subject: EntityRef;
  series: number;
  /** Counts the times that the Signal has opened. */
  episode: number;
  /** Status, severity and audience are as they were, so this is no transition and never news. */
  revision: boolean;
  /** Set on the entry with which an acknowledgement begins or ends. */
  event?: "acknowledged" | "resumed" | undefined;
  ack?: { until?: Micros | undefined; severity: Severity };
  /** Only on the acknowledgement's own entry, and so only for the readers of the evidence that it was written about. */
  note?: string | undefined;
}

export function factsBehind({ evidence, basis }: Statement): string[] {
  return [...evidence, ...basis];
}
