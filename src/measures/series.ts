import type { View } from "../access/view.js";
import { newestFirst } from "../log/facts.js";
import { subjectsWithClaims } from "../projections/read/candidates.js";
import { type Horizon, TODAY } from "../projections/read/history.js";
import type { Past } from "../projections/read/past.js";
import {
  newestStoredSamples,
  readStoredSeries,
  type Sample,
  type SeriesSample,
  storedSamplesIn,
} from "../projections/read/samples.js";
import { readSteps } from "../projections/read/timeline.js";
import { type Series, seriesKey } from "../projections/write/fold.js";
import type { Measure } from "../protocol/settings.js";
import { groupBy } from "../util/collections.js";
import type { Window } from "../util/time.js";
import {
  inputsOf,
  measuresOf,
  type Run,
  readNewestRuns,
  readRuns,
  timerFor,
  toRuns,
} from "./kinds/duration/intervals.js";

// Series as tools and rules see them: those that sources send, and those that measures derive.

export function derivedSeries(subject: number, measure: Measure): Series {
  const { metric, unit } = measure;
  return { subject, key: seriesKey(metric, unit, {}), metric, unit, dimensions: {}, measure };
}

/** Where a source sends a metric for a subject, its samples take the place of derived ones, so that nothing counts twice. */
export async function readSeries(
  view: View,
  within: readonly number[] | undefined,
  metric?: string,
): Promise<Series[]> {
  const measures = measuresOf(view.terms.settings).filter((measure) => (metric ?? measure.metric) === measure.metric);
  const [stored, ...measured] = await Promise.all([
    readStoredSeries(view, within, metric),
    ...measures.map(async (measure) =>
      (await subjectsWithClaims(view, within, inputsOf(measure))).map((subject) => derivedSeries(subject, measure)),
    ),
  ]);
  const sent = new Set(stored.map(({ subject, metric }) => `${subject} ${metric}`));
  return [...stored, ...measured.flat().filter(({ subject, metric }) => !sent.has(`${subject} ${metric}`))];
}

/** A finished run is a sample, dated at its stop. */
function samplesOf(view: View, measure: Measure, runs: readonly Run[]): Sample[] {
  const time = timerFor(view.terms.settings, measure);
  return runs.flatMap(({ start, end, isCancelled, basis }) => {
    if (!end || isCancelled) return [];
    const { subject, at, seq, pos } = end;
    return [{ subject, at, seq, pos, value: time(start.at, at), aggregated: 0, start, basis }];
  });
}

/** Gives the samples of each series by its index, and none for stored ones. */
async function derivedSamples(
  view: View,
  series: readonly Series[],
  read: (measure: Measure, subjects: number[]) => Promise<Map<number, Run[]>>,
): Promise<SeriesSample[]> {
  const found: SeriesSample[][] = [];
  for (const [measure, own] of groupBy(series.entries(), ([, one]) => one.measure)) {
    if (!measure) continue;
    const subjects = own.map(([, { subject }]) => subject);
    const runs = await read(measure, subjects);
    for (const [index, { subject }] of own) {
      const samples = samplesOf(view, measure, runs.get(subject) ?? []);
      found.push(samples.map((one) => ({ ...one, series: index })));
    }
  }
  return found.flat();
}

/** A subject's derived samples as they were at a horizon. */
export async function pastDerivedSamples(
  view: View,
  subject: number,
  horizon: Horizon,
  { samples, corrected }: Past,
): Promise<(Sample & { series: Series })[]> {
  const measures = measuresOf(view.terms.settings).filter(({ metric }) =>
    samples.every(({ series }) => series.metric !== metric),
  );
  const found = measures.map(async (measure) => {
    const inputs = inputsOf(measure);
    const steps = [
      ...((await readSteps(view, [subject], { ...inputs, horizon })).get(subject) ?? []),
      ...corrected.filter(({ slot, name }) => slot === inputs.slot && inputs.names.includes(name)),
    ].sort((a, b) => newestFirst(b, a));
    const series = derivedSeries(subject, measure);
    return samplesOf(view, measure, toRuns(view, measure, steps)).map((sample) => ({ ...sample, series }));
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
    derivedSamples(view, series, (measure, subjects) => readNewestRuns(view, measure, subjects, horizon, count)),
  ]);
  const bySeries = groupBy(found.flat(), (sample) => sample.series);
  return series.map((_, index) => bySeries.get(index)?.sort(newestFirst).slice(0, count) ?? []);
}

export async function samplesIn(view: View, series: readonly Series[], window: Window): Promise<SeriesSample[]> {
  const [stored, derived] = await Promise.all([
    storedSamplesIn(view, series, window),
    derivedSamples(view, series, (measure, subjects) =>
      readRuns(view, measure, subjects, { ...TODAY, at: window.to }, window.from),
    ),
  ]);
  return stored.concat(derived.filter(({ at }) => at >= window.from));
}

/** The facts that a sample is, or is made from. */
export function factsOf(sample: Sample): Pick<Sample, "pos" | "subject">[] {
  return sample.start ? [sample.start, sample] : [sample];
}
