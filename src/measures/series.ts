import type { View } from "../access/view.js";
import { newestFirst } from "../log/facts.js";
import { subjectsWithClaims } from "../projections/read/candidates.js";
import { type Horizon, TODAY } from "../projections/read/history.js";
import type { PastProjections } from "../projections/read/past.js";
import {
  newestStoredSamples,
  readStoredSeries,
  type Sample,
  type SeriesSample,
  storedSamplesIn,
} from "../projections/read/samples.js";
import { readSteps } from "../projections/read/timeline.js";
import { keyOfSeries, type Series } from "../projections/write/fold.js";
import type { Measure } from "../protocol/settings.js";
import { groupBy } from "../util/collections.js";
import type { Window } from "../util/time.js";
import {
  type Interval,
  inputsOf,
  measuresOf,
  readIntervals,
  readNewestIntervals,
  timerFor,
  toIntervals,
} from "./kinds/duration/intervals.js";

// Series as tools and rules see them: those that sources send, and those that measures derive.

export function derivedSeries(subjectId: number, measure: Measure): Series {
  const { metric, unit } = measure;
  return { subjectId, key: keyOfSeries(metric, unit, {}), metric, unit, dimensions: {}, measure };
}

/** Where a source sends a metric for a subject, its samples take the place of derived ones, so that nothing counts twice. */
export async function readSeries(
  view: View,
  within: readonly number[] | undefined,
  metric?: string,
): Promise<Series[]> {
  const measures = measuresOf(view.settings).filter((measure) => (metric ?? measure.metric) === measure.metric);
  const [stored, ...measured] = await Promise.all([
    readStoredSeries(view, within, metric),
    ...measures.map(async (measure) =>
      (await subjectsWithClaims(view, within, inputsOf(measure))).map((subjectId) => derivedSeries(subjectId, measure)),
    ),
  ]);
  const sent = new Set(stored.map(({ subjectId, metric }) => `${subjectId} ${metric}`));
  return [...stored, ...measured.flat().filter(({ subjectId, metric }) => !sent.has(`${subjectId} ${metric}`))];
}

/** A finished interval is a sample, dated at its stop. */
function samplesOf(view: View, measure: Measure, intervals: readonly Interval[]): Sample[] {
  const time = timerFor(view.settings, measure);
  return intervals.flatMap(({ start, end, isCancelled, basis }) => {
    if (!end || isCancelled) return [];
    const { subjectId, at, seq, pos } = end;
    return [{ subjectId, at, seq, pos, value: time(start.at, at), aggregated: 0, start, basis }];
  });
}

/** Gives the samples of each series by its index, and none for stored ones. */
async function derivedSamples(
  view: View,
  series: readonly Series[],
  read: (measure: Measure, subjectIds: number[]) => Promise<Map<number, Interval[]>>,
): Promise<SeriesSample[]> {
  const found: SeriesSample[][] = [];
  for (const [measure, own] of groupBy(series.entries(), ([, one]) => one.measure)) {
    if (!measure) continue;
    const subjectIds = own.map(([, { subjectId }]) => subjectId);
    const intervals = await read(measure, subjectIds);
    for (const [index, { subjectId }] of own) {
      const samples = samplesOf(view, measure, intervals.get(subjectId) ?? []);
      found.push(samples.map((one) => ({ ...one, seriesIndex: index })));
    }
  }
  return found.flat();
}

/** A subject's derived samples as they were at a horizon. */
export async function pastDerivedSamples(
  view: View,
  subjectId: number,
  horizon: Horizon,
  { samples, corrected }: PastProjections,
): Promise<(Sample & { series: Series })[]> {
  const measures = measuresOf(view.settings).filter(({ metric }) =>
    samples.every(({ series }) => series.metric !== metric),
  );
  const found = measures.map(async (measure) => {
    const inputs = inputsOf(measure);
    const steps = [
      ...((await readSteps(view, [subjectId], { ...inputs, horizon })).get(subjectId) ?? []),
      ...corrected.filter(({ slot, name }) => slot === inputs.slot && inputs.names.includes(name)),
    ].sort((a, b) => newestFirst(b, a));
    const series = derivedSeries(subjectId, measure);
    return samplesOf(view, measure, toIntervals(view, measure, steps)).map((sample) => ({ ...sample, series }));
  });
  return (await Promise.all(found)).flat();
}

/** For each series, its `count` newest samples up to a horizon, newest first. */
export async function newestSamples(
  view: View,
  series: readonly Series[],
  count: number,
  horizon: Horizon = TODAY,
): Promise<Sample[][]> {
  const found = await Promise.all([
    newestStoredSamples(view, series, count, horizon),
    derivedSamples(view, series, (measure, subjectIds) =>
      readNewestIntervals(view, measure, subjectIds, horizon, count),
    ),
  ]);
  const bySeries = groupBy(found.flat(), (sample) => sample.seriesIndex);
  return series.map((_, index) => bySeries.get(index)?.sort(newestFirst).slice(0, count) ?? []);
}

export async function samplesIn(view: View, series: readonly Series[], window: Window): Promise<SeriesSample[]> {
  const [stored, derived] = await Promise.all([
    storedSamplesIn(view, series, window),
    derivedSamples(view, series, (measure, subjectIds) =>
      readIntervals(view, measure, subjectIds, { ...TODAY, at: window.to }, window.from),
    ),
  ]);
  return stored.concat(derived.filter(({ at }) => at >= window.from));
}

/** The facts that a sample is, or is made from. */
export function factsOf(sample: Sample): Pick<Sample, "pos" | "subjectId">[] {
  return sample.start ? [sample.start, sample] : [sample];
}
