import type { View } from "../../access/view.js";
import { BoundRows, sql } from "../../db/sql.js";
import { entryWithId } from "../../log/entries.js";
import { EVIDENCE_ACCESS, SIGNALS, TRANSITIONS } from "../../projections/write/tables.js";
import type { ProjectionWriter } from "../../projections/write/writer.js";
import { SEVERITIES } from "../../protocol/signal.js";
import type { Micros } from "../../util/time.js";
import type { SignalEntry, SignalEntryOn } from "./entry.js";
import { entrySeverity, factsBehind } from "./entry.js";

export interface PlacedSignalEntry extends SignalEntryOn {
  pos: number;
  receivedAt: Micros;
}

/** Folds entries, given in log order, into the Signal tables. */
export function projectSignalEntries(
  view: View,
  writer: ProjectionWriter,
  entries: readonly PlacedSignalEntry[],
): void {
  const transitions = entries.filter(({ entry }) => !entry.revision);
  const lastTransition = new Map(transitions.map(({ entry, pos }) => [entry.signal_id, pos]));
  const latest = new Map(entries.map((placed) => [placed.entry.signal_id, placed]));
  const rank = (entry: SignalEntry): number => SEVERITIES.indexOf(entrySeverity(entry));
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
      entry.since ?? 0,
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
  // A transition is for those who may read each (subject, policy) pair of its facts, which the log has by their ids.
  const cited = transitions.flatMap(({ entry, pos }) => factsBehind(entry).map((id) => [pos, id]));
  if (cited.length === 0) return;
  writer.insertSelected(
    EVIDENCE_ACCESS,
    sql`w.transition, l.subject, l.policy
      FROM ${new BoundRows({ transition: "int", id: "text" }, cited)} w ${entryWithId(view, "w.id")}`,
  );
}
