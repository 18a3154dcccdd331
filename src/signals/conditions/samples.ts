import { z } from "zod";
import { newestFirst } from "../../log/facts.js";
import type { Series } from "../../measures/series.js";
import { factsOf, levelTimes, newestSamples, readLevels } from "../../measures/series.js";
import { type Sample, seriesId } from "../../projections/read/samples.js";
import { LIMITS } from "../../protocol/limits.js";
import type { ValueChange } from "../../protocol/signal.js";
import { remembered } from "../../util/collections.js";
import { difference } from "../../util/numbers.js";
import { DAY, HOUR } from "../../util/time.js";
import type { ConditionContext, Target, Verdict } from "./condition.js";

export const forSamplesSchema = z.int().min(1).max(LIMITS.forSamples).default(1);
export const directionSchema = z.enum(["increase", "decrease"]);

export function timesInARow(count: number): string {
  return count > 1 ? `, ${count} times in a row` : "";
}

export type Samples = readonly [Sample, ...Sample[]];

/** Many rules may watch one metric, so those that ask for the same samples in one evaluation share the read. */
const reads = new WeakMap<ConditionContext, Map<string, Promise<Sample[][]>>>();

/** Each target's level now and at the end of the days before, newest first. */
async function newestLevels(
  { view, now }: ConditionContext,
  targets: readonly Target[],
  count: number,
): Promise<Sample[][]> {
  const times = levelTimes(view, { from: now - count * DAY, to: now }, now).slice(-count);
  return Promise.all(targets.map(async ({ series }) => (await readLevels(view, series, () => times)).reverse()));
}

/** Each target's newest samples over all its series, newest first. */
export async function newestOf(
  context: ConditionContext,
  targets: readonly Target[],
  count: number,
): Promise<Sample[][]> {
  const all = targets.flatMap(({ series }) => series);
  if (all[0]?.measure?.readLevels) return newestLevels(context, targets, count);
  const key = `${count} ${all.map((series) => (series.measure ? "m" : "") + seriesId(series))}`;
  const shared = remembered(reads, context, () => new Map<string, Promise<Sample[][]>>());
  const bySeries = (await remembered(shared, key, () => newestSamples(context.view, all, count))).values();
  return targets.map(({ series }) =>
    series.length === 1
      ? (bySeries.next().value ?? [])
      : series
          .flatMap(() => bySeries.next().value ?? [])
          .sort(newestFirst)
          .slice(0, count),
  );
}

export function seriesName({ metric, dimensions }: Series): string {
  const pairs = Object.entries(dimensions).map(([key, value]) => `${key}=${value}`);
  return pairs.length > 0 ? `${metric} (${pairs.sort().join(", ")})` : metric;
}

export function changeBetween(current: number, baseline: number, unit: string): ValueChange {
  const { delta, delta_percent } = difference(current, baseline);
  return {
    direction: delta > 0 ? "up" : delta < 0 ? "down" : "changed",
    current,
    baseline,
    delta,
    delta_percent,
    unit,
  };
}

type Found = Pick<Verdict, "holds" | "finding" | "change">;

export function onSamples(
  { series: [series] }: Target,
  samples: readonly Sample[],
  find: (samples: Samples, unit: string) => Found,
): Verdict | undefined {
  if (!series || samples.length === 0) return undefined;
  const { finding, ...found } = find(samples as Samples, series.unit);
  const oldestFirst = samples.toReversed();
  return {
    ...found,
    finding: `${seriesName(series)} ${finding}`,
    evidence: oldestFirst.flatMap(factsOf),
    basis: samples.flatMap(({ basis }) => basis ?? []),
  };
}

/** Judges each target on exactly its `needs` newest samples. One that has fewer gets no verdict. */
export async function judgeNewest(
  targets: readonly Target[],
  context: ConditionContext,
  needs: number,
  find: (samples: Samples, unit: string) => Found,
): Promise<(Verdict | undefined)[]> {
  const newest = await newestOf(context, targets, needs);
  // A level gains a sample each day with no new fact. No day is longer than 25 hours.
  const withDailyLook = (verdict: Verdict | undefined, { series }: Target): Verdict | undefined =>
    verdict && needs > 1 && series[0]?.measure?.readLevels
      ? {
          ...verdict,
          recheckAt: context.calendar.midnightBefore(context.calendar.midnightBefore(context.now) + 26 * HOUR),
        }
      : verdict;
  return targets.map((target, index) =>
    newest[index]?.length === needs ? withDailyLook(onSamples(target, newest[index], find), target) : undefined,
  );
}
