import type { View } from "../../access/view.js";
import type { Sql } from "../../db/sql.js";
import { BoundRows, exists, ints, isIn, jsonMember, lookUp, raw, sql, texts } from "../../db/sql.js";
import { entryAt } from "../../log/entries.js";
import type { FactOrder } from "../../log/facts.js";
import { newestFirst } from "../../log/facts.js";
import type { PackEvent } from "../../protocol/pack.js";
import { groupBy, mapValues } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME } from "../../util/time.js";
import type { Slot } from "../claim.js";
import { SLOT } from "../claim.js";
import type { HistoryRow } from "../write/fold.js";
import { TRACK } from "../write/fold.js";
import type { Horizon } from "./history.js";
import { TODAY, upTo } from "./history.js";
import { countedHistory, STEP_COLUMNS } from "./timeline.js";

/** An event or a state change, without its content. */
export interface HistoryStep extends FactOrder {
  subjectId: number;
  policy: number;
  name: string;
  detail: number;
}

export interface StepRead {
  slot: Slot;
  names: readonly string[];
  /** The earliest time to read, either for all subjects or for each one. */
  from?: Micros | ((subjectId: number) => Micros);
  horizon?: Horizon | undefined;
  /** Skips the subjects with no fact since then. */
  heardSince?: Micros | undefined;
  /** Limits the read to this many of each subject's newest steps, and any that tie with them. */
  newest?: number | undefined;
}

/** Reads each subject's events of some types, or its changes of some state fields, oldest first. */
export async function readSteps(
  view: View,
  subjectIds: Iterable<number>,
  { slot, names, from = ALL_TIME.from, horizon = TODAY, heardSince, newest }: StepRead,
): Promise<Map<number, HistoryStep[]>> {
  const rows = Array.from(new Set(subjectIds), (subjectId) => [
    subjectId,
    typeof from === "number" ? from : from(subjectId),
  ]);
  const wanted = new BoundRows({ value: "int", start: "int" }, rows);
  if (wanted.rows.length === 0) return new Map();
  const isActive = exists(
    "claims",
    "k",
    sql`${view.sees("k")} AND k.subject = v.value AND k.slot = ${SLOT.seen} AND k.at >= ${heardSince ?? 0}`,
  );
  const active = heardSince === undefined ? wanted : sql`(SELECT v.value, v.start FROM ${wanted} v WHERE ${isActive})`;
  const isStep = (alias: string): Sql => {
    const row = raw(alias);
    return sql`${countedHistory(view, alias)} AND ${row}.subject = w.value AND ${row}.track = ${TRACK.timeline} AND ${upTo(alias, horizon)}
      AND ${row}.slot = ${slot} AND ${isIn(`${alias}.name`, texts(names))}`;
  };
  const start =
    newest === undefined
      ? raw("w.start")
      : sql`coalesce((SELECT n.at FROM history n WHERE ${isStep("n")} AND n.at >= w.start ORDER BY n.at DESC LIMIT 1 OFFSET ${newest - 1}), w.start)`;
  const steps = await view.all<HistoryStep>(sql`
    SELECT ${STEP_COLUMNS} FROM ${active} w
    ${lookUp("history", "h", sql`${isStep("h")} AND h.at >= ${start}`)}`);
  const isWanted = (row: HistoryRow): boolean =>
    row.slot === slot && names.includes(row.name) && rows.some(([subjectId]) => subjectId === row.subjectId);
  const bySubject = groupBy(steps.concat(horizon.restored?.filter(isWanted) ?? []), ({ subjectId }) => subjectId);
  for (const own of bySubject.values()) own.sort((a, b) => newestFirst(b, a));
  return bySubject;
}

/** An event with as much of its content as was asked for. */
export type EventStep = HistoryStep & PackEvent;

/** Reads each subject's events of some types, oldest first, with the content of the `detailed` types. */
export async function readEvents(
  view: View,
  subjectIds: Iterable<number>,
  read: Omit<StepRead, "slot">,
  detailed: readonly string[] = read.names,
): Promise<Map<number, EventStep[]>> {
  const steps = await readSteps(view, subjectIds, { ...read, slot: SLOT.event });
  const withContent = await readContents(
    view,
    [...steps.values()].flatMap((own) => own.filter(({ name }) => detailed.includes(name))),
  );
  return mapValues(steps, (own) => own.map(withContent));
}

/** Reads the content of some events, and gives a function that adds it to a step. Any other step gets none. */
export async function readContents(
  view: View,
  steps: readonly HistoryStep[],
): Promise<(step: HistoryStep) => EventStep> {
  const rows =
    steps.length === 0
      ? []
      : await view.all<{ pos: number; data: string }>(
          sql`SELECT l.pos, ${jsonMember("l.body", "data")} AS data FROM ${ints(steps.map(({ pos }) => pos))} w ${entryAt(view, "w.value")}`,
        );
  const contents = new Map(rows.map(({ pos, data }) => [pos, data]));
  return ({ subjectId, at, seq, pos, policy, name, detail }) => {
    const content = contents.get(pos);
    const { actor, object, attributes }: Partial<PackEvent> = content ? JSON.parse(content) : {};
    return { subjectId, at, seq, pos, policy, name, detail, type: name, actorKey: detail, actor, object, attributes };
  };
}
