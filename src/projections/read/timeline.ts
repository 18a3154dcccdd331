import type { View } from "../../access/view.js";
import { ints, isIn, lookUp, NOTHING, raw, type Sql, sql, texts } from "../../db/sql.js";
import { ENTRY } from "../../log/entries.js";
import type { FactOrder } from "../../log/facts.js";
import { factsAt, newestFirst, type StoredFact, stored } from "../../log/facts.js";
import type { EntityRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME, type Window } from "../../util/time.js";
import { SLOT, type Slot } from "../claim.js";
import { detailOf, TRACK } from "../write/fold.js";
import { heardOfSince } from "./candidates.js";
import type { HistoryStep } from "./steps.js";

export const STEP_COLUMNS: Sql = raw(`h.subject AS "subjectId", h.at, h.seq, h.pos, h.policy, h.name, h.detail`);

/** Passes a history row whose actor is no bot. */
function notByBot(view: View, alias: string): Sql {
  const { bots } = view.readSettings.directives;
  return bots.size === 0 ? raw("TRUE") : sql`NOT (${isIn(`${alias}.detail`, ints(bots))})`;
}

/** The history rows that this reader may see and that count. Who is a bot is decided here, so it applies to the past. */
export function countedHistory(view: View, alias: string): Sql {
  if (view.readSettings.directives.bots.size === 0) return view.sees(alias);
  const isForPeople = isIn(`${alias}.name`, texts(view.pack.peopleOnlyEvents));
  return sql`${view.sees(alias)} AND (${notByBot(view, alias)} OR NOT (${isForPeople}))`;
}

export interface TimelineFilter {
  /** Undefined means all subjects. */
  within: readonly number[] | undefined;
  /** Keeps only the events of these actors. */
  actors?: readonly EntityRef[] | undefined;
  window: Window;
  types?: readonly string[] | undefined;
}

interface TimelinePage {
  after?: FactOrder | undefined;
  limit: number;
  isNewestFirst?: boolean | undefined;
}

/** Up to this many subjects are each read in the order of their index, which is quick however long their histories are. */
const SUBJECTS_READ_APART = 8;

/**
 * Reads the history rows of events and state changes, ordered by `FactOrder`. No index leads from an actor to events,
 * so a person's are looked for among the subjects that have had a fact since the window began.
 */
export async function readTimelineSteps(
  view: View,
  { within, actors, window, types }: TimelineFilter,
  { after, limit, isNewestFirst }: TimelinePage,
): Promise<TimelineStep[]> {
  const edge = isNewestFirst ? { at: window.to + 1, seq: -1, pos: 0 } : { at: window.from, seq: -1, pos: 0 };
  const { at, seq, pos } = after && after.at >= window.from && after.at <= window.to ? after : edge;
  const [beyond, order] = isNewestFirst ? ["<", "DESC"] : [">", "ASC"];
  const digests = actors && ints(actors.map((actor) => detailOf(refKey(actor))));
  const isWanted = sql`${countedHistory(view, "h")} AND h.track = ${TRACK.timeline}
    AND (h.at, h.seq, h.pos) ${raw(beyond)} (${at}, ${seq}, ${pos}) AND ${isNewestFirst ? sql`h.at >= ${window.from}` : sql`h.at <= ${window.to}`}
    ${types ? sql`AND ${isIn("h.name", texts(types))}` : NOTHING}
    ${digests ? sql`AND h.slot = ${SLOT.event} AND ${isIn("h.detail", digests)}` : NOTHING}`;
  const read = (rows: Sql): Promise<TimelineStep[]> =>
    view.all(sql`SELECT ${STEP_COLUMNS}, h.slot FROM ${rows}
      ORDER BY ${raw(`h.at ${order}, h.seq ${order}, h.pos ${order}`)} LIMIT ${limit}`);
  if (!within || within.length > SUBJECTS_READ_APART) {
    const subjects = within ? ints(within) : heardOfOnce(view, window.from);
    return read(sql`${subjects} w ${lookUp("history", "h", sql`${isWanted} AND h.subject = w.value`)}`);
  }
  const apart = await Promise.all(within.map((id) => read(sql`history h WHERE ${isWanted} AND h.subject = ${id}`)));
  return apart
    .flat()
    .sort((a, b) => (isNewestFirst ? newestFirst(a, b) : newestFirst(b, a)))
    .slice(0, limit);
}

export type TimelineStep = HistoryStep & { slot: Slot };

/** Reads the facts behind some steps, in the same order. */
export async function factsOfSteps(view: View, steps: readonly HistoryStep[]): Promise<StoredFact[]> {
  const facts = await factsAt(
    view,
    steps.map(({ pos }) => pos),
  );
  const byPos = new Map(facts.map((fact) => [fact.pos, fact]));
  return steps.flatMap(({ pos }) => byPos.get(pos) ?? []).map(stored);
}

export interface ActivityRead {
  within: readonly number[] | undefined;
  window: Window | undefined;
  /** Limits the read to entries after this log position. */
  afterPos: number | undefined;
}

/** Selects as `value` each subject that has a fact at or after a time. */
export function heardOfOnce(view: View, time: Micros): Sql {
  return sql`(SELECT DISTINCT r."subjectId" AS value FROM (${heardOfSince(view, time)}) r)`;
}

/** Reads the events of some types in a window, in no order and without their content. */
export function readEventsIn(
  view: View,
  within: readonly number[] | undefined,
  window: Window,
  types: readonly string[],
): Promise<HistoryStep[]> {
  return view.all(sql`
    SELECT ${STEP_COLUMNS} FROM ${events(view, { within, window, afterPos: undefined }, isIn("h.name", texts(types)))}`);
}

function events(view: View, { within, window = ALL_TIME, afterPos }: ActivityRead, isWanted = raw("TRUE")): Sql {
  const history = (condition: Sql): Sql =>
    lookUp(
      "history",
      "h",
      sql`${countedHistory(view, "h")} AND h.track = ${TRACK.timeline} AND h.slot = ${SLOT.event} AND ${condition} AND ${isWanted}`,
    );
  if (afterPos !== undefined) {
    return sql`log l ${history(sql`h.subject = l.subject AND h.at = l.at AND h.pos = l.pos`)}
      WHERE ${view.own("l")} AND l.pos > ${afterPos} AND l.kind = ${ENTRY["event.occurred"]}
        AND l.at BETWEEN ${window.from} AND ${window.to} ${within ? sql`AND ${isIn("l.subject", ints(within))}` : NOTHING}`;
  }
  return sql`${within ? ints(within) : heardOfOnce(view, window.from)} w
    ${history(sql`h.subject = w.value AND h.at BETWEEN ${window.from} AND ${window.to}`)}`;
}

/** Counts the events of each type. Those that happened before `lateBefore` are counted apart. */
export function countEvents(
  view: View,
  read: ActivityRead,
  lateBefore: Micros = ALL_TIME.from,
): Promise<{ type: string; count: number; late: number }[]> {
  return view.all(sql`
    SELECT h.name AS type, count(CASE WHEN h.at >= ${lateBefore} THEN 1 END) AS count, count(CASE WHEN h.at < ${lateBefore} THEN 1 END) AS late
    FROM ${events(view, read)} GROUP BY h.name`);
}

/** When each subject last had an event by someone who is no bot. One that has had no such event is left out. */
export async function lastHumanEvents(view: View, subjectIds: readonly number[]): Promise<Map<number, Micros>> {
  const rows = await view.all<{ subjectId: number; at: Micros | null }>(sql`
    SELECT w.value AS "subjectId", (
      SELECT h.at FROM history h
      WHERE ${view.sees("h")} AND h.subject = w.value AND h.track = ${TRACK.timeline} AND h.slot = ${SLOT.event} AND ${notByBot(view, "h")}
      ORDER BY h.at DESC LIMIT 1) AS at
    FROM ${ints(subjectIds)} w`);
  return new Map(rows.flatMap(({ subjectId, at }) => (at === null ? [] : [[subjectId, at]])));
}

/** Reads one subject's events and state changes, ordered by `FactOrder`. */
export async function readTimeline(
  view: View,
  { subjectId, ...read }: { subjectId: number } & Omit<TimelineFilter, "within"> & TimelinePage,
): Promise<StoredFact[]> {
  return factsOfSteps(view, await readTimelineSteps(view, { ...read, within: [subjectId] }, read));
}
