import type { View } from "../access/view.js";
import { lookUp, raw, type Sql, sql } from "../db/sql.js";
import { LIMITS } from "../protocol/limits.js";
import type { ObservationKind } from "../protocol/observation.js";
import { required } from "../util/errors.js";
import type { Micros } from "../util/time.js";

/**
 * The kinds of log entry. Those below 10 are facts, and the runtime writes the rest itself. The numbers are stored, so
 * they must never change.
 */
export const ENTRY = {
  "entity.observed": 0,
  "relation.observed": 1,
  "event.occurred": 2,
  "state.observed": 3,
  "metric.observed": 4,
  rule: 10,
  transition: 11,
  settings: 12,
  sync: 13,
  presence: 14,
  erasure: 15,
} as const;

export type EntryKind = keyof typeof ENTRY;
export type OwnKind = Exclude<EntryKind, ObservationKind>;

/** How much of an entry has been erased. The numbers are stored, so they must never change. */
export const ERASED = { nothing: 0, mentions: 1, all: 2 } as const;

export interface LogRow {
  pos: number;
  received_at: Micros;
  kind: number;
  subjectId: number | null;
  /** The subject id of a relation's target. Other entries have none. */
  target: number | null;
  policy: number | null;
  at: Micros | null;
  observation_id: string | null;
  erased: number;
  body: string;
}

export const LOG_COLUMNS: Sql = raw(
  `l.pos, l.received_at, l.kind, l.subject AS "subjectId", l.target, l.policy, l.at, l.observation_id, l.erased, l.body`,
);

const KIND_BY_NUMBER = new Map(Object.entries(ENTRY).map(([kind, number]) => [number as number, kind as EntryKind]));

export function kindOf({ kind }: LogRow): EntryKind {
  return required(KIND_BY_NUMBER.get(kind), "a kind of entry");
}

/** Joins the log entry whose position is in the column `pos`, under the alias `l`. */
export function entryAt(view: View, pos: string): Sql {
  return lookUp("log", "l", sql`${view.own("l")} AND l.pos = ${raw(pos)}`);
}

export function entryWithId(view: View, id: string): Sql {
  return lookUp("log_by_id", "l", sql`${view.own("l")} AND l.observation_id = ${raw(id)}`);
}

/**
 * Reads up to `count` entries after `afterPos`, or fewer if they would not fit in one commit. It does not test access,
 * so it must not serve a reader.
 */
export async function readLog(view: View, afterPos: number, count: number): Promise<LogRow[]> {
  const next = sql`FROM log l WHERE ${view.own("l")} AND l.pos > ${afterPos} AND l.pos <= ${afterPos + count}`;
  const size = await view.first<{ bytes: number | null }>(sql`SELECT sum(octet_length(l.body)) AS bytes ${next}`);
  if (count > 1 && (size?.bytes ?? 0) > LIMITS.commitBytes) return readLog(view, afterPos, Math.floor(count / 2));
  return view.all(sql`SELECT ${LOG_COLUMNS} ${next} ORDER BY l.pos`);
}

/** Reads the whole log in slices, without testing access. */
export async function* walkLog(view: View): AsyncGenerator<LogRow[]> {
  for (let pos = 0; pos < view.tenant.last_pos; ) {
    const rows = await readLog(view, pos, LIMITS.commitObservations);
    pos = required(rows.at(-1), `the log after ${pos}`).pos;
    yield rows;
  }
}

/** Returns when the newest fact that this reader may see was received, or 0 if there is none. */
export async function lastReceivedAt(view: View): Promise<Micros> {
  const row = await view.first<{ received_at: Micros }>(sql`
    SELECT l.received_at FROM log l
    WHERE ${view.own("l")} AND ${view.readable("l")}
      AND l.pos <= (SELECT max(p.last_pos) FROM policies p WHERE ${view.own("p")} AND ${view.allows("p.policy")})
    ORDER BY l.pos DESC LIMIT 1`);
  return row?.received_at ?? 0;
}

/**
 * Returns the position of the last entry received by `time`. Positions have no gaps and their times never fall, so a
 * binary search over the primary key needs no index on time.
 */
export async function positionAt(view: View, time: Micros): Promise<number> {
  const middle = raw("(low + high + 1) / 2");
  const inTime = sql`(SELECT l.received_at FROM log l WHERE ${view.own("l")} AND l.pos = ${middle}) <= ${time}`;
  const row = await view.first<{ pos: number }>(sql`
    WITH RECURSIVE bounds (low, high) AS (
      SELECT CAST(0 AS BIGINT), CAST(${view.tenant.last_pos} AS BIGINT)
      UNION ALL
      SELECT CASE WHEN ${inTime} THEN ${middle} ELSE low END, CASE WHEN ${inTime} THEN high ELSE ${middle} - 1 END
      FROM bounds WHERE low < high
    ) SELECT max(low) AS pos FROM bounds`);
  return row?.pos ?? 0;
}
