import type { View } from "../access/view.js";
import { exists, ints, type Sql, sql, texts } from "../db/sql.js";

import { type Remains, remainsOf } from "../protocol/control.js";
import { fromBody } from "../protocol/fact.js";
import type { Observation, ObservationKind } from "../protocol/observation.js";
import { required } from "../util/errors.js";
import { formatTime, type Micros } from "../util/time.js";
import { ERASED, entryAt, entryWithId, kindOf, LOG_COLUMNS, type LogRow } from "./entries.js";

/**
 * What orders the facts of one source: when they occurred, then the source's sequence number (−1 if it gave none), then
 * their log position.
 */
export interface FactOrder {
  at: Micros;
  seq: number;
  pos: number;
}

export function newestFirst(a: FactOrder, b: FactOrder): number {
  return b.at - a.at || b.seq - a.seq || b.pos - a.pos;
}

/** A fact as it is read from the log. It may have been corrected or erased. */
export interface LoggedFact extends FactOrder {
  id: string;
  kind: ObservationKind;
  receivedAt: Micros;
  subjectId: number;
  /** The subject id of a relation's target, or 0 for other kinds of fact. */
  target: number;
  policy: number;
  erased: number;
  remains: Remains;
  /** This is undefined once the fact has been erased. */
  observation: Observation | undefined;
  /** The log position of the correction that withdrew this fact, or 0 if there is none. */
  correctedAt: number;
}

/** A logged fact that has not been erased, and so still has its observation. */
export interface StoredFact extends LoggedFact {
  observation: Observation;
}

export type FactRow = LogRow & { corrected_at?: number | null };

export function toLoggedFact(view: View, row: FactRow): LoggedFact {
  const { pos, received_at: receivedAt, erased, body } = row;
  const [subjectId, policy, at, id] = [row.subjectId ?? 0, row.policy ?? 0, row.at ?? 0, row.observation_id ?? ""];
  const kind = kindOf(row) as ObservationKind;
  const columns = { observation_id: id, tenant_id: view.tenant.name, kind, occurred_at: formatTime(at) };
  const observation = erased === ERASED.all ? undefined : fromBody(columns, body);
  const remains: Remains = observation ? remainsOf(observation) : JSON.parse(body);
  return {
    id,
    kind,
    receivedAt,
    subjectId,
    target: row.target ?? 0,
    policy,
    at,
    seq: remains.seq,
    pos,
    erased,
    remains,
    observation,
    correctedAt: row.corrected_at ?? 0,
  };
}

/**
 * Asserts that a fact has its content. That holds for any fact found through a projection, since erasure removes those
 * rows.
 */
export function stored(fact: LoggedFact): StoredFact {
  required(fact.observation, `the content of the fact at ${fact.pos}`);
  return fact as StoredFact;
}

/** Returns the observation as readers get it, with the time at which it was received. */
export function withReceipt({ observation, receivedAt }: StoredFact): Observation & { received_at: string } {
  return { ...observation, received_at: formatTime(receivedAt) };
}

export function factColumns(view: View): Sql {
  return sql`${LOG_COLUMNS}, (SELECT x.pos FROM corrections x WHERE ${view.live("x")} AND x.target = l.pos) AS corrected_at`;
}

export async function rowsAt(view: View, positions: Iterable<number>): Promise<FactRow[]> {
  const wanted = ints(new Set(positions));
  if (wanted.rows.length === 0) return [];
  return view.all(
    sql`SELECT ${factColumns(view)} FROM ${wanted} w ${entryAt(view, "w.value")} WHERE ${view.readable("l")}`,
  );
}

/** Reads the facts at these positions that the reader may see, including corrected and erased ones. */
export async function factsAt(view: View, positions: Iterable<number>): Promise<LoggedFact[]> {
  return (await rowsAt(view, positions)).map((row) => toLoggedFact(view, row));
}

/** Reads the facts with these ids that the reader may see, including corrected and erased ones. */
export async function factsById(view: View, ids: Iterable<string>): Promise<Map<string, LoggedFact>> {
  const wanted = texts(new Set(ids));
  if (wanted.rows.length === 0) return new Map();
  const rows = await view.all<FactRow>(sql`
    SELECT ${factColumns(view)} FROM ${wanted} w ${entryWithId(view, "w.value")} WHERE ${view.readable("l")}`);
  return new Map(rows.map((row) => toLoggedFact(view, row)).map((fact) => [fact.id, fact]));
}

export async function factById(view: View, id: string): Promise<LoggedFact | undefined> {
  return (await factsById(view, [id])).get(id);
}

/** Reads a fact only if it still counts, which means that it has been neither corrected nor erased. */
export async function standingFact(view: View, id: string): Promise<StoredFact | undefined> {
  const fact = await factById(view, id);
  return fact?.observation && !fact.correctedAt ? stored(fact) : undefined;
}

/** Returns the ids among these whose facts were corrected or erased. */
export async function withdrawnAmong(view: View, ids: Iterable<string>): Promise<Set<string>> {
  const wanted = texts(new Set(ids));
  if (wanted.rows.length === 0) return new Set();
  const rows = await view.all<{ id: string }>(sql`
    SELECT l.observation_id AS id FROM ${wanted} w ${entryWithId(view, "w.value")}
    WHERE l.erased = ${ERASED.all} OR ${exists("corrections", "x", sql`${view.live("x")} AND x.target = l.pos`)}`);
  return new Set(rows.map(({ id }) => id));
}

/**
 * Maps log positions to observation ids. It does not test access, so the positions must come from rows that the reader
 * may see.
 */
export async function observationIdsAt(view: View, positions: readonly number[]): Promise<(pos: number) => string> {
  const query = sql`
    SELECT l.pos, l.observation_id AS id FROM ${ints(new Set(positions))} w ${entryAt(view, "w.value")}`;
  const rows = positions.length === 0 ? [] : await view.all<{ pos: number; id: string }>(query);
  const ids = new Map(rows.map(({ pos, id }) => [pos, id]));
  return (pos) => required(ids.get(pos), `the log entry at ${pos}`);
}

export function eventAttributes({ observation }: LoggedFact): Record<string, unknown> | undefined {
  return observation?.kind === "event.occurred" ? observation.data.attributes : undefined;
}
