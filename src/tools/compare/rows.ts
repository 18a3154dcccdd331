import type { View } from "../../access/view.js";
import { newestFirst } from "../../log/facts.js";
import { Values } from "../../measures/aggregation.js";
import type { Series } from "../../measures/series.js";
import { factsOf, samplesIn } from "../../measures/series.js";
import type { Sample } from "../../projections/read/samples.js";
import type { ComparisonRow } from "../../protocol/answers/compare.js";
import type { SensusError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Dimensions } from "../../protocol/observation.js";
import { invalidArgument } from "../../protocol/schema.js";
import { distinct, remembered } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import { canonicalJson, ownValue } from "../../util/json.js";
import type { Micros, Window } from "../../util/time.js";
import { ALL_TIME, parseSpan } from "../../util/time.js";

/** Up to this many samples are cited one by one; more get one derivation ref. */
const CITED_SAMPLES = 4;

export const SIDES = ["current", "baseline"] as const;

export interface ComparedRow {
  group: ComparisonRow["group"];
  unit: string;
  current: Values;
  baseline: Values;
  /** These are by their start, counted from 1970 in UTC. Empty ones are left out. */
  buckets: Map<Micros, Values>;
  /** Its samples, up to one more than can be cited. */
  first: Sample[];
}

interface Comparing {
  /** A window that is not covered at all is undefined. */
  windows: Record<(typeof SIDES)[number], Window | undefined>;
  groupBy: readonly string[];
  bucketLength: Micros | undefined;
  now: Micros;
}

function tooManyBuckets(): SensusError {
  return invalidArgument(
    "bucket",
    `would give more than ${LIMITS.buckets} buckets. Make it longer, or the windows shorter`,
  );
}

/** Gives a bucket's length. A window with no start can only be checked as its samples are read. */
export function readBucket(span: string, windows: readonly Window[], now: Micros): Micros {
  const length = required(parseSpan(span), "a span");
  const closed = windows.filter(({ from }) => from > ALL_TIME.from);
  if (closed.reduce((sum, { from, to }) => sum + Math.max(Math.min(to, now) - from, 0), 0) / length > LIMITS.buckets)
    throw tooManyBuckets();
  return length;
}

/** One row for each group and unit that has a sample in either window. */
export async function readRows(
  view: View,
  series: readonly Series[],
  { windows, groupBy, bucketLength, now }: Comparing,
): Promise<ComparedRow[]> {
  const rows = new Map<string, ComparedRow>();
  const rowWith = (unit: string, dimensions: Dimensions): ComparedRow => {
    const group = Object.fromEntries(groupBy.map((key) => [key, ownValue(dimensions, key) ?? null]));
    const create = (): ComparedRow => ({
      group,
      unit,
      current: new Values(),
      baseline: new Values(),
      buckets: new Map(),
      first: [],
    });
    return remembered(rows, canonicalJson([unit, group]), create);
  };
  const rowOf = series.map(({ unit, dimensions }) => rowWith(unit, dimensions));
  const starts = new Set<Micros>();
  for (const side of SIDES) {
    const window = windows[side];
    for await (const samples of window ? samplesIn(view, series, window, now, (index) => rowOf[index]) : []) {
      for (const sample of samples) {
        const ofSeries = rowOf[sample.seriesIndex] as ComparedRow;
        const row = sample.dimensions && groupBy.length > 0 ? rowWith(ofSeries.unit, sample.dimensions) : ofSeries;
        const at = sample.datedAt ?? sample.at;
        row[side].add(sample);
        if (row.first.length <= CITED_SAMPLES) row.first.push(sample);
        const isInBucketAlready =
          side === "baseline" && windows.current && at >= windows.current.from && at <= windows.current.to;
        if (bucketLength === undefined || isInBucketAlready) continue;
        const start = Math.floor(at / bucketLength) * bucketLength;
        // Each window may begin and end inside a bucket.
        if (starts.add(start).size > LIMITS.buckets + 2 * SIDES.length) throw tooManyBuckets();
        remembered(row.buckets, start, () => new Values()).add(sample);
      }
    }
  }
  return [...rows.values()].filter(({ first }) => first.length > 0);
}

/** The facts behind a row that has few samples, newest first. */
export function citedPositions({ first }: ComparedRow): number[] {
  return first.length > CITED_SAMPLES
    ? []
    : distinct(
        first
          .toSorted(newestFirst)
          .flatMap(factsOf)
          .map(({ pos }) => pos),
      );
}
