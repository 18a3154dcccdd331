import type { View } from "../access/view.js";
import { newestFirst } from "../log/facts.js";
import { SLOT } from "../projections/claim.js";
import { subjectsWithClaims } from "../projections/read/candidates.js";
import { coveredFrom } from "../projections/read/coverage.js";
import type { Horizon } from "../projections/read/history.js";
import { TODAY } from "../projections/read/history.js";
import type { PastProjections } from "../projections/read/past.js";
import type { Sample, SeriesSample } from "../projections/read/samples.js";
import { newestStoredSamples, readStoredSeries, storedSamplesIn } from "../projections/read/samples.js";
import { readSteps } from "../projections/read/timeline.js";
import type { StoredSeries } from "../projections/write/fold.js";
import { keyOfSeries } from "../projections/write/fold.js";
import { distinct, groupBy } from "../util/collections.js";
import type { Micros, Window } from "../util/time.js";
import { measuresOf } from "./definitions.js";
import type { CitedFact, Measure } from "./measure.js";

/** A series as tools and rules see it: one that a source sends or, with `measure`, one that is derived. */
export interface Series extends StoredSeries {
  measure?: Measure;
}

function derivedSeries(subjectId: number, measure: Measure): Series {
  const { metric, unit } = measure;
  return { subjectId, key: keyOfSeries(metric, unit, {}), metric, unit, dimensions: {}, measure };
}

/** If a source sends a measure's metric for a subject, its samples replace the derived ones, so nothing counts twice. */
export async function readSeries(
  view: View,
  within: readonly number[] | undefined,
  metric?: string,
): Promise<Series[]> {
  const measures = measuresOf(view).filter((measure) => (metric ?? measure.metric) === measure.metric);
  const [stored, ...measured] = await Promise.all([
    readStoredSeries(view, within, metric),
    ...measures.map(async (measure) =>
      (await subjectsWithClaims(view, within, measure.inputs)).map((subjectId) => derivedSeries(subjectId, measure)),
    ),
  ]);
  const sent = new Set(stored.map(({ subjectId, metric }) => `${subjectId} ${metric}`));
  return [...stored, ...measured.flat().filter(({ subjectId, metric }) => !sent.has(`${subjectId} ${metric}`))];
}

/** Leaves a gap for each derived series, so that a sample's `seriesIndex` still points into the whole list. */
export function onlyStored(series: readonly Series[]): (Series | undefined)[] {
  return series.map((one) => (one.measure ? undefined : one));
}

/** Reads each measure once for all its subjects, and gives one list for each series. A stored series' list is empty. */
export async function readDerived<Item>(
  series: readonly Series[],
  read: (measure: Measure, subjectIds: number[]) => Promise<Map<number, Item[]>>,
): Promise<Item[][]> {
  const found = new Map<Measure | undefined, Map<number, Item[]>>();
  for (const [measure, own] of groupBy(series, ({ measure }) => measure)) {
    if (measure)
      found.set(
        measure,
        await read(
          measure,
          own.map(({ subjectId }) => subjectId),
        ),
      );
  }
  return series.map(({ measure, subjectId }) => found.get(measure)?.get(subjectId) ?? []);
}

/** A subject's derived samples as they were at a horizon. */
export async function pastDerivedSamples(
  view: View,
  subjectId: number,
  horizon: Horizon,
  { samples, corrected }: PastProjections,
): Promise<(Sample & { series: Series })[]> {
  const measures = measuresOf(view).filter(({ metric }) => samples.every(({ series }) => series.metric !== metric));
  const found = measures.map(async (measure) => {
    const { inputs } = measure;
    const steps = [
      ...((await readSteps(view, [subjectId], { ...inputs, horizon })).get(subjectId) ?? []),
      ...corrected.filter(({ slot, name }) => slot === inputs.slot && inputs.names.includes(name)),
    ].sort((a, b) => newestFirst(b, a));
    const series = derivedSeries(subjectId, measure);
    return measure.samplesFrom(view, steps).map((sample) => ({ ...sample, series }));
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
  const [stored, derived] = await Promise.all([
    newestStoredSamples(view, onlyStored(series), count, horizon),
    readDerived(series, (measure, subjectIds) => measure.readNewest(view, subjectIds, horizon, count)),
  ]);
  const bySeries = groupBy(stored, ({ seriesIndex }) => seriesIndex);
  return derived.map((own, index) => (bySeries.get(index) ?? own).sort(newestFirst).slice(0, count));
}

/** The samples that belong to a window, in chunks and in no order. */
export async function* samplesIn(
  view: View,
  series: readonly Series[],
  window: Window,
  now: Micros,
): AsyncGenerator<SeriesSample[]> {
  yield* storedSamplesIn(view, onlyStored(series), window);
  const derived = await readDerived(series, (measure, subjectIds) =>
    measure.readSamples(view, subjectIds, window, now),
  );
  yield derived.flatMap((own, seriesIndex) => own.map((sample) => ({ ...sample, seriesIndex })));
}

/** The time from which the sources of all these series have a whole history, if that is after `earliest`. */
export async function seriesCoveredFrom(
  view: View,
  series: readonly Series[],
  earliest: Micros,
): Promise<Micros | undefined> {
  const times: number[] = [];
  for (const [measure, own] of groupBy(series, ({ measure }) => measure)) {
    const inputs = measure?.inputs ?? { slot: SLOT.series, names: distinct(own.map(({ metric }) => metric)) };
    const from = await coveredFrom(view, distinct(own.map(({ subjectId }) => subjectId)), inputs, earliest);
    if (from !== undefined) times.push(from);
  }
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** The fact that a stored sample is, or the start and stop that a derived one is made from. */
export function factsOf(sample: Sample): CitedFact[] {
  return sample.start ? [sample.start, sample] : [sample];
}
