import type { View } from "../../access/view.js";
import { ints, sql, texts } from "../../db/sql.js";
import { entryAt, entryWithId } from "../../log/entries.js";
import { withdrawnAmong } from "../../log/facts.js";
import { EVIDENCE_ACCESS, SIGNALS, TRANSITIONS } from "../../projections/write/tables.js";
import type { ProjectionWriter } from "../../projections/write/writer.js";
import { SEVERITIES } from "../../protocol/signal.js";
import { groupBy } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import type { Micros } from "../../util/time.js";
import type { SignalEntry } from "./entry.js";
import { factsBehind, withoutEvidence } from "./entry.js";

export interface EvidenceAccess {
  subjectId: number;
  policy: number;
}

export interface PlacedSignalEntry {
  entry: SignalEntry;
  pos: number;
  receivedAt: Micros;
  subjectId: number;
}

export function accessKey({ subjectId, policy }: EvidenceAccess): string {
  return `${subjectId} ${policy}`;
}

/** Gives the (subject, policy) pair of any of these facts. */
export async function loadEvidenceAccess(view: View, ids: Iterable<string>): Promise<(id: string) => EvidenceAccess> {
  const wanted = texts(new Set(ids));
  const query = sql`SELECT l.observation_id AS id, l.subject AS "subjectId", l.policy FROM ${wanted} w ${entryWithId(view, "w.value")}`;
  const rows = wanted.rows.length === 0 ? [] : await view.all<EvidenceAccess & { id: string }>(query);
  const byId = new Map(rows.map((row) => [row.id, row]));
  return (id) => required(byId.get(id), "a fact behind a Signal");
}

/** For positions that came from `signals` or `transitions` rows which the reader may see. */
export async function signalEntriesAt(view: View, positions: readonly number[]): Promise<Map<number, SignalEntry>> {
  if (positions.length === 0) return new Map();
  const rows = await view.all<{ pos: number; body: string }>(sql`
    SELECT l.pos, l.body FROM ${ints(positions)} w ${entryAt(view, "w.value")}`);
  return new Map(rows.map(({ pos, body }) => [pos, JSON.parse(body)]));
}

/** As `signalEntriesAt`, for showing: what rested on a fact that has since been corrected is left out. */
export async function shownEntriesAt(view: View, positions: readonly number[]): Promise<Map<number, SignalEntry>> {
  const entries = await signalEntriesAt(view, positions);
  const withdrawn = await withdrawnAmong(
    view,
    [...entries.values()].flatMap(({ evidence }) => evidence),
  );
  return new Map(Array.from(entries, ([pos, entry]) => [pos, withoutEvidence(entry, withdrawn)]));
}

/** Folds entries, given in log order, into the Signal tables. Their facts must be in the flushed log. */
export async function projectSignalEntries(
  view: View,
  writer: ProjectionWriter,
  entries: readonly PlacedSignalEntry[],
): Promise<void> {
  const transitions = entries.filter(({ entry }) => !entry.revision);
  const accessOf = await loadEvidenceAccess(
    view,
    transitions.flatMap(({ entry }) => factsBehind(entry)),
  );
  const lastTransition = new Map(transitions.map(({ entry, pos }) => [entry.signal_id, pos]));
  const latest = new Map(entries.map((placed) => [placed.entry.signal_id, placed]));
  const rank = ({ rule }: SignalEntry): number => SEVERITIES.indexOf(rule.severity);
  const signals = Array.from(latest.values(), ({ entry, subjectId, receivedAt, pos }) => {
    const { signal_id, rule, series: seriesKey, status, title, episode } = entry;
    const judged = [rule.signal_type, status, rank(entry), title, rule.confidence];
    return [
      subjectId,
      seriesKey,
      signal_id,
      rule.rule_id,
      ...judged,
      episode,
      receivedAt,
      pos,
      lastTransition.get(signal_id) ?? 0,
    ];
  });
  writer.insert(SIGNALS, signals);
  writer.insert(
    TRANSITIONS,
    transitions.map(({ entry, pos, receivedAt }) => [
      entry.signal_id,
      entry.episode,
      pos,
      receivedAt,
      entry.event ?? "",
      entry.status,
      rank(entry),
    ]),
  );
  writer.insert(
    EVIDENCE_ACCESS,
    transitions.flatMap(({ entry, pos }) =>
      Array.from(groupBy(factsBehind(entry).map(accessOf), accessKey).values(), ([{ subjectId, policy }]) => [
        pos,
        subjectId,
        policy,
      ]),
    ),
  );
}
