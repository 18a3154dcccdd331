import type { View } from "../access/view.js";
import type { BulkInsert } from "../db/driver.js";
import { ints, sql, texts } from "../db/sql.js";
import { entryAt, entryWithId } from "../projections/facts.js";
import { PROJECTION_KEY, type ProjectionWriter } from "../projections/writer.js";
import type { EntityRef } from "../protocol/observation.js";
import type { Rule } from "../protocol/rule.js";
import { type Change, SEVERITIES, type SignalStatus } from "../protocol/signal.js";
import type { Micros } from "../protocol/time.js";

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

/** A log entry about a Signal. It holds no interned id, so it means the same in any database. */
export interface SignalEntry extends Statement {
  signal_id: string;
  subject: EntityRef;
  series: number;
  /** Counts the times that the Signal has opened. */
  episode: number;
  /** Status, severity and audience are as they were, so this is no transition and never news. */
  revision: boolean;
}

export interface Guard {
  subject: number;
  policy: number;
}

export interface PlacedSignalEntry {
  entry: SignalEntry;
  pos: number;
  receivedAt: Micros;
  subject: number;
  guards: Guard[];
}

/** Gives the distinct (subject, policy) pairs of any list drawn from `ids`, in a fixed order. */
export async function loadGuards(view: View, ids: Iterable<string>): Promise<(basis: readonly string[]) => Guard[]> {
  const rows = await view.all<Guard & { id: string }>(sql`
    SELECT l.observation_id AS id, l.subject, l.policy FROM ${texts(new Set(ids))} w ${entryWithId(view, "w.value")}`);
  const byId = new Map(rows.map(({ id, subject, policy }) => [id, { subject, policy }]));
  return (basis) => {
    const guards = basis.flatMap((id) => byId.get(id) ?? []);
    const unique = new Map(guards.map((guard) => [`${guard.subject} ${guard.policy}`, guard]));
    return [...unique.values()].sort((a, b) => a.subject - b.subject || a.policy - b.policy);
  };
}

/** For positions that came from `signals` or `transitions` rows which the reader may see. */
export async function signalEntriesAt(view: View, positions: readonly number[]): Promise<Map<number, SignalEntry>> {
  if (positions.length === 0) return new Map();
  const rows = await view.all<{ pos: number; body: string }>(sql`
    SELECT l.pos, l.body FROM ${ints(positions)} w ${entryAt(view, "w.value")}`);
  return new Map(rows.map(({ pos, body }) => [pos, JSON.parse(body)]));
}

const SIGNALS: BulkInsert = {
  table: "signals",
  shared: PROJECTION_KEY,
  columns: {
    subject: "int",
    signal_id: "text",
    rule_id: "text",
    series: "int",
    type: "text",
    status: "text",
    severity: "int",
    title: "text",
    confidence: "float",
    episode: "int",
    updated_at: "int",
    pos: "int",
    transition: "int",
  },
  onConflict: `
    ON CONFLICT (tenant, generation, subject, signal_id) DO UPDATE
    SET type = excluded.type, status = excluded.status, severity = excluded.severity, title = excluded.title,
      confidence = excluded.confidence, episode = excluded.episode, updated_at = excluded.updated_at, pos = excluded.pos,
      transition = CASE WHEN excluded.transition > 0 THEN excluded.transition ELSE signals.transition END`,
};

const TRANSITIONS: BulkInsert = {
  table: "transitions",
  shared: PROJECTION_KEY,
  columns: { signal_id: "text", pos: "int", received_at: "int", episode: "int", status: "text", severity: "int" },
};

const GUARDS: BulkInsert = {
  table: "guards",
  shared: PROJECTION_KEY,
  columns: { transition: "int", subject: "int", policy: "int" },
};

/** Folds entries, given in log order, into the Signal tables. */
export function projectSignalEntries(writer: ProjectionWriter, entries: readonly PlacedSignalEntry[]): void {
  const transitions = entries.filter(({ entry }) => !entry.revision);
  const lastTransition = new Map(transitions.map(({ entry, pos }) => [entry.signal_id, pos]));
  const latest = new Map(entries.map((placed) => [placed.entry.signal_id, placed]));
  const rank = ({ rule }: SignalEntry): number => SEVERITIES.indexOf(rule.severity);
  writer.insert(
    SIGNALS,
    Array.from(latest, ([id, { entry, subject, receivedAt, pos }]) => [
      subject,
      id,
      entry.rule.rule_id,
      entry.series,
      entry.rule.signal_type,
      entry.status,
      rank(entry),
      entry.title,
      entry.rule.confidence,
      entry.episode,
      receivedAt,
      pos,
      lastTransition.get(id) ?? 0,
    ]),
  );
  writer.insert(
    TRANSITIONS,
    transitions.map(({ entry, pos, receivedAt }) => [
      entry.signal_id,
      pos,
      receivedAt,
      entry.episode,
      entry.status,
      rank(entry),
    ]),
  );
  writer.insert(
    GUARDS,
    transitions.flatMap(({ pos, guards }) => guards.map(({ subject, policy }) => [pos, subject, policy])),
  );
}
