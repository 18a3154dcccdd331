import type { View } from "../access/view.js";
import { ints, sql } from "../db/sql.js";
import { entryAt } from "../log/entries.js";
import { withdrawnAmong } from "../log/facts.js";
import type { SignalEntry } from "./lifecycle/entry.js";
import { withoutEvidence } from "./lifecycle/entry.js";

/** This tests no access, so the positions must come from `signals` or `transitions` rows that the reader may see. */
export async function signalEntriesAt(view: View, positions: readonly number[]): Promise<Map<number, SignalEntry>> {
  if (positions.length === 0) return new Map();
  const rows = await view.all<{ pos: number; body: string }>(sql`
    SELECT l.pos, l.body FROM ${ints(positions)} w ${entryAt(view, "w.value")}`);
  return new Map(rows.map(({ pos, body }) => [pos, JSON.parse(body)]));
}

/** Gives entries for showing, without what rested on a fact that has since been corrected or erased. */
export async function shownEntriesAt(view: View, positions: readonly number[]): Promise<Map<number, SignalEntry>> {
  const entries = await signalEntriesAt(view, positions);
  const withdrawn = await withdrawnAmong(
    view,
    [...entries.values()].flatMap(({ evidence }) => evidence),
  );
  return new Map(Array.from(entries, ([pos, entry]) => [pos, withoutEvidence(entry, withdrawn)]));
}
