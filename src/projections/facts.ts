import type { View } from "../access/view.js";
import { ints, lookUp, raw, type Sql, sql, texts } from "../db/sql.js";
import { required } from "../protocol/errors.js";
import { fromBody } from "../protocol/fact.js";
import type { Observation, ObservationKind } from "../protocol/observation.js";
import { formatTime, type Micros } from "../protocol/time.js";

/** What a log entry is. The numbers are stored. */
export const ENTRY = {
  "entity.observed": 0,
  "relation.observed": 1,
  "event.occurred": 2,
  "state.observed": 3,
  "metric.observed": 4,
  rule: 10,
  transition: 11,
} as const;

export type EntryKind = keyof typeof ENTRY;

const KIND_BY_NUMBER = new Map(Object.entries(ENTRY).map(([kind, number]) => [number as number, kind as EntryKind]));

export interface FactRow {
  pos: number;
  received_at: Micros;
  kind: number;
  subject: number;
  policy: number;
  at: Micros;
  observation_id: string;
  body: string;
}

export interface StoredFact {
  pos: number;
  receivedAt: Micros;
  subject: number;
  policy: number;
  at: Micros;
  observation: Observation;
}

export const FACT_COLUMNS: Sql = raw(
  "l.pos, l.received_at, l.kind, l.subject, l.policy, l.at, l.observation_id, l.body",
);

/** Joins the log, as `l`. */
export function entryAt(view: View, pos: string): Sql {
  return lookUp("log", "l", sql`${view.own("l")} AND l.pos = ${raw(pos)}`);
}

export function entryWithId(view: View, id: string): Sql {
  return lookUp("log_by_id", "l", sql`${view.own("l")} AND l.observation_id = ${raw(id)}`);
}

export function toStoredFact(view: View, row: FactRow): StoredFact {
  const { pos, received_at, subject, policy, at, observation_id, body } = row;
  const kind = KIND_BY_NUMBER.get(row.kind) as ObservationKind;
  const columns = { observation_id, tenant_id: view.tenant.name, kind, occurred_at: formatTime(at) };
  return { pos, receivedAt: received_at, subject, policy, at, observation: fromBody(columns, body) };
}

/** An observation as readers get it. */
export function withReceipt({ observation, receivedAt }: StoredFact): Observation & { received_at: string } {
  return { ...observation, received_at: formatTime(receivedAt) };
}

export async function factsAt(view: View, positions: Iterable<number>): Promise<Map<number, StoredFact>> {
  const wanted = ints(new Set(positions));
  if (wanted.rows.length === 0) return new Map();
  const rows = await view.all<FactRow>(sql`
    SELECT ${FACT_COLUMNS} FROM ${wanted} w ${entryAt(view, "w.value")} WHERE ${view.readable("l")}`);
  return new Map(rows.map((row) => [row.pos, toStoredFact(view, row)]));
}

export async function factsById(view: View, ids: Iterable<string>): Promise<Map<string, StoredFact>> {
  const wanted = texts(new Set(ids));
  if (wanted.rows.length === 0) return new Map();
  const rows = await view.all<FactRow>(sql`
    SELECT ${FACT_COLUMNS} FROM ${wanted} w ${entryWithId(view, "w.value")} WHERE ${view.readable("l")}`);
  return new Map(rows.map((row) => [row.observation_id, toStoredFact(view, row)]));
}

export async function factById(view: View, id: string): Promise<StoredFact | undefined> {
  return (await factsById(view, [id])).get(id);
}

/** When the newest fact that this reader may see was received, or 0. */
export async function lastReceivedAt(view: View): Promise<Micros> {
  const row = await view.first<{ received_at: Micros }>(sql`
    SELECT l.received_at FROM log l
    WHERE ${view.own("l")}
      AND l.pos = (SELECT max(p.last_pos) FROM policies p WHERE ${view.own("p")} AND ${view.readable("p")})`);
  return row?.received_at ?? 0;
}

/** The last position received by `time`. Positions have no gaps and their times rise, so halving needs no index. */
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

/** For positions that came from rows which the reader may see. */
export async function observationIdsAt(view: View, positions: readonly number[]): Promise<(pos: number) => string> {
  const query = sql`
    SELECT l.pos, l.observation_id AS id FROM ${ints(new Set(positions))} w ${entryAt(view, "w.value")}`;
  const rows = positions.length === 0 ? [] : await view.all<{ pos: number; id: string }>(query);
  const ids = new Map(rows.map(({ pos, id }) => [pos, id]));
  return (pos) => required(ids.get(pos), `the log entry at ${pos}`);
}
