import type { View } from "../../access/view.js";
import { BoundRows, ints, lookUp, NOTHING, raw, type Sql, sql } from "../../db/sql.js";
import type { FactOrder } from "../../log/facts.js";
import type { Dimensions } from "../../protocol/observation.js";
import { groupBy } from "../../util/collections.js";
import { ownValue } from "../../util/json.js";
import { ALL_TIME, type Micros, type Window } from "../../util/time.js";
import { SLOT } from "../claim.js";
import type { StoredSeries } from "../write/fold.js";
import { type Horizon, TODAY, upTo } from "./history.js";

export interface Sample extends FactOrder {
  subjectId: number;
  value: number;
  /** This is 1 if the sample summarises an interval or many values, and otherwise 0. */
  aggregated: number;
  /**
   * A derived sample's own `pos` is the fact that stopped the timing. `start` and `basis` are the other facts that it
   * rests on.
   */
  start?: { pos: number; subjectId: number };
  basis?: { pos: number; subjectId: number }[];
}

/** A sample whose `seriesIndex` says which of the requested series it belongs to. */
export interface SeriesSample extends Sample {
  seriesIndex: number;
}

export function seriesId({ subjectId, key }: Pick<StoredSeries, "subjectId" | "key">): string {
  return `${subjectId} ${key}`;
}

export function hasDimensions({ dimensions }: StoredSeries, wanted: Dimensions | undefined): boolean {
  return Object.entries(wanted ?? {}).every(([key, value]) => ownValue(dimensions, key) === value);
}

/** Lists the stored series, limited to the subjects `within` and to one metric where those are given. */
export async function readStoredSeries(
  view: View,
  within: readonly number[] | undefined,
  metric?: string,
): Promise<StoredSeries[]> {
  const named = metric === undefined ? NOTHING : sql`AND c.name = ${metric}`;
  const wanted = sql`${view.sees("c")} AND c.slot = ${SLOT.series} ${named}`;
  const from = within
    ? sql`${ints(within)} w ${lookUp("claims", "c", sql`${wanted} AND c.subject = w.value`)}`
    : sql`claims_by_value c WHERE ${wanted}`;
  const rows = await view.all<{ subjectId: number; key: number; metric: string; value: string }>(sql`
    SELECT c.subject AS "subjectId", c.item AS key, c.name AS metric, c.value FROM ${from}`);
  return Array.from(groupBy(rows, seriesId).values(), ([{ value, ...series }]) => ({
    ...series,
    ...JSON.parse(value),
  }));
}

/** A gap in the list has no samples, and keeps the indexes of the series after it. */
type SeriesList = readonly (StoredSeries | undefined)[];

function listed(series: SeriesList): BoundRows {
  return new BoundRows(
    { n: "int", subject: "int", series: "int" },
    series.flatMap((one, n) => (one ? [[n, one.subjectId, one.key]] : [])),
  );
}

function inSeries(view: View, alias: string): Sql {
  return sql`${view.sees(alias)} AND ${raw(alias)}.subject = w.subject AND ${raw(alias)}.series = w.series`;
}

async function samplesBetween(
  view: View,
  series: SeriesList,
  from: Micros | Sql,
  to: Horizon,
): Promise<SeriesSample[]> {
  const wanted = listed(series);
  if (wanted.rows.length === 0) return [];
  return view.all(sql`
    SELECT w.n AS "seriesIndex", m.at, m.seq, m.pos, m.subject AS "subjectId", m.value, m.aggregated FROM ${wanted} w
    ${lookUp("samples", "m", sql`${inSeries(view, "m")} AND m.at >= ${from} AND ${upTo("m", to)}`)}`);
}

/** Reads each series' `count` newest samples up to a horizon, and any that tie with them, in no order. */
export function newestStoredSamples(
  view: View,
  series: SeriesList,
  count: number,
  horizon: Horizon = TODAY,
): Promise<SeriesSample[]> {
  const from = sql`coalesce((
    SELECT k.at FROM samples k WHERE ${inSeries(view, "k")} AND ${upTo("k", horizon)}
    ORDER BY k.at DESC LIMIT 1 OFFSET ${count - 1}
  ), ${ALL_TIME.from})`;
  return samplesBetween(view, series, from, horizon);
}

export function storedSamplesIn(view: View, series: SeriesList, { from, to }: Window): Promise<SeriesSample[]> {
  return samplesBetween(view, series, from, { ...TODAY, at: to });
}
