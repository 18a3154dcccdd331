import { newestFirst } from "../../log/facts.js";
import type { TimedValue } from "../../measures/aggregation.js";
import { Values } from "../../measures/aggregation.js";
import { factsOf } from "../../measures/series.js";
import { coveredPart } from "../../projections/read/coverage.js";
import type { Sample } from "../../projections/read/samples.js";
import type { Dimensions } from "../../protocol/observation.js";
import { distinct, remembered } from "../../util/collections.js";
import { canonicalJson } from "../../util/json.js";
import type { Micros, Window } from "../../util/time.js";
import type { Bucketing } from "./buckets.js";
import { checkBucketCount } from "./buckets.js";
import type { Group } from "./groups.js";

/** Up to this many samples are cited one by one; more get one derivation ref. */
const CITED_SAMPLES = 4;

export const SIDES = ["current", "baseline"] as const;
export type Side = (typeof SIDES)[number];

/** A window that was not asked for, or is not covered at all, is undefined. */
export type Sides = Record<Side, Window | undefined>;

export interface ComparedRow {
  group: Group;
  unit: string;
  current: Values;
  baseline: Values;
  /** These are by their start. Empty ones are left out. */
  buckets: Map<Micros, Values>;
  /** Its samples, up to one more than can be cited. */
  first: Sample[];
}

/** What a call asks, once its arguments are read. */
export interface Comparing {
  within: readonly number[] | undefined;
  asked: Sides;
  groupBy: readonly string[];
  filters: Dimensions;
  bucketing: Bucketing | undefined;
  now: Micros;
}

export interface Compared {
  rows: ComparedRow[];
  windows: Sides;
  coveredFrom: Micros | undefined;
  notes: string[];
  /** The rows are of a level, and of nothing that a source sent under its name. */
  isLevel: boolean;
  /** It is true when some field of `group_by` leads to an entity. */
  hasEntityGroups: boolean;
}

export function windowsOf(sides: Sides): Window[] {
  return SIDES.flatMap((side) => sides[side] ?? []);
}

export function startOf(sides: Sides): Micros {
  return Math.min(...windowsOf(sides).map(({ from }) => from));
}

export function holds(window: Window | undefined, time: Micros): boolean {
  return window !== undefined && time >= window.from && time <= window.to;
}

/** Gathers values into one row for each group and unit, over the covered parts of the windows. */
export class RowTable {
  readonly windows: Sides;
  private readonly byGroup = new Map<string, ComparedRow>();
  private readonly starts = new Set<Micros>();
  private readonly bucketing: Bucketing | undefined;

  constructor({ asked: { current, baseline }, bucketing }: Comparing, coveredFrom: Micros | undefined) {
    this.bucketing = bucketing;
    this.windows = {
      current: current && coveredPart(current, coveredFrom),
      baseline: baseline && coveredPart(baseline, coveredFrom),
    };
  }

  get size(): number {
    return this.byGroup.size;
  }

  get rows(): ComparedRow[] {
    return [...this.byGroup.values()];
  }

  rowOf(unit: string, group: Group): ComparedRow {
    return remembered(
      this.byGroup,
      canonicalJson([unit, group]),
      (): ComparedRow => ({
        group,
        unit,
        current: new Values(),
        baseline: new Values(),
        buckets: new Map(),
        first: [],
      }),
    );
  }

  /** Adds a value that belongs to the time `at`. Where the windows overlap, it is in a bucket only once. */
  add(row: ComparedRow, side: Side, reading: TimedValue, at: Micros): void {
    row[side].add(reading);
    if (!this.bucketing || (side === "baseline" && holds(this.windows.current, at))) return;
    const start = this.bucketing.startOf(at);
    checkBucketCount(this.starts.add(start).size);
    remembered(row.buckets, start, () => new Values()).add(reading);
  }

  addSample(row: ComparedRow, side: Side, sample: Sample): void {
    if (row.first.length <= CITED_SAMPLES) row.first.push(sample);
    this.add(row, side, sample, sample.datedAt ?? sample.at);
  }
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
