import type { View } from "../../access/view.js";
import { BoundRows, raw, type Sql, sql } from "../../db/sql.js";
import { ALL_TIME, type Micros } from "../../util/time.js";
import { type Claim, SLOT } from "../claim.js";
import type { HistoryRow } from "../write/fold.js";
import { TRACK } from "../write/fold.js";

/** Limits a read to what had happened by the time `at` and was in the log by the position `pos`. */
export interface Horizon {
  at: Micros;
  pos: number;
  /** Events and state changes that were believed then and have been corrected since, so the history no longer has them. */
  restored?: readonly HistoryRow[];
}

export const TODAY: Horizon = { at: ALL_TIME.to, pos: Number.MAX_SAFE_INTEGER };

export function upTo(alias: string, { at, pos }: Horizon): Sql {
  return sql`${raw(alias)}.at <= ${at} AND ${raw(alias)}.pos <= ${pos}`;
}

export type SlotKey = Pick<Claim, "subjectId" | "slot" | "name" | "item" | "policy">;

/**
 * Finds the position of the newest fact that still counts for each of these slots. History lists all entity facts under
 * `attribute`.
 */
export async function newestPositions(
  view: View,
  keys: readonly SlotKey[],
  horizon: Horizon = TODAY,
): Promise<number[]> {
  if (keys.length === 0) return [];
  const trackOf = (slot: number): number =>
    slot === SLOT.state || slot === SLOT.event ? TRACK.timeline : TRACK.structure;
  const wanted = new BoundRows(
    { subject: "int", track: "int", slot: "int", name: "text", item: "int", policy: "int" },
    keys.map(({ subjectId, slot, name, item, policy }) => [subjectId, trackOf(slot), slot, name, item, policy]),
  );
  const newest = (table: string, condition: string): Sql => sql`(
    SELECT h.pos FROM ${raw(table)} h
    WHERE ${view.sees("h")} AND h.subject = w.subject AND ${raw(condition)} AND h.policy = w.policy AND ${upTo("h", horizon)}
    ORDER BY h.at DESC, h.seq DESC, h.pos DESC LIMIT 1)`;
  const rows = await view.all<{ pos: number | null }>(sql`
    SELECT CASE WHEN w.slot = ${SLOT.series} THEN ${newest("samples", "h.series = w.item")}
      ELSE ${newest("history", "h.track = w.track AND h.slot = w.slot AND h.name = w.name AND h.item = w.item")} END AS pos
    FROM ${wanted} w`);
  return rows.flatMap(({ pos }) => pos ?? []);
}

/** The positions on one track of a subject's history, newest first. */
export async function trackPositions(view: View, subjectId: number, track: number, condition: Sql): Promise<number[]> {
  const rows = await view.all<{ pos: number }>(sql`
    SELECT h.pos FROM history h WHERE ${view.sees("h")} AND h.subject = ${subjectId} AND h.track = ${track} AND ${condition}
    ORDER BY h.at DESC, h.seq DESC, h.pos DESC`);
  return rows.map(({ pos }) => pos);
}
