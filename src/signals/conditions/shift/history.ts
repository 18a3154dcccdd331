import type { View } from "../../../access/view.js";
import type { CitedFact } from "../../../measures/measure.js";
import type { Series } from "../../../measures/series.js";
import { levelTimes, onlyStored, readDerived, readLevels, seriesCoveredFrom } from "../../../measures/series.js";
import type { Sample, SeriesSample } from "../../../projections/read/samples.js";
import { storedSamplesIn } from "../../../projections/read/samples.js";
import { groupBy } from "../../../util/collections.js";
import type { Micros, Window } from "../../../util/time.js";
import { DAY } from "../../../util/time.js";
import type { ConditionContext, Target } from "../condition.js";
import { HISTORY_DAYS } from "./scan.js";
import type { Reading } from "./votes.js";

export interface Sourced extends Reading {
  subjectId: number;
  /** Whether the voter is a person. */
  hasAuthor: boolean;
  facts: CitedFact[];
}

/** One target's readings as they stood at the start of a working day. */
export type ReadingsByDay = (day: number) => Sourced[];

/** A series has one vote a day, so more of a day's samples than this would only cost memory. */
const SAMPLES_A_DAY = 200;

/** Keeps an even spread of each series' day, chosen by the samples' times so that their order of arrival does not matter. */
async function thinnedSamples(view: View, series: readonly Series[], window: Window): Promise<SeriesSample[]> {
  const lot = ({ at }: Sample): number => Math.imul((at / 1000) % 2 ** 31, 2654435761) >>> 0;
  const thin = (samples: SeriesSample[]): void => {
    if (samples.length > SAMPLES_A_DAY)
      samples.sort((a, b) => lot(a) - lot(b) || a.at - b.at || a.value - b.value).splice(SAMPLES_A_DAY);
  };
  const days = new Map<string, SeriesSample[]>();
  for await (const chunk of storedSamplesIn(view, onlyStored(series), window)) {
    for (const [key, own] of groupBy(chunk, ({ seriesIndex, at }) => `${seriesIndex} ${Math.floor(at / DAY)}`)) {
      const kept = days.get(key)?.concat(own) ?? own;
      thin(kept);
      days.set(key, kept);
    }
  }
  return [...days.values()].flat();
}

interface Entry {
  at: Micros;
  day: number;
  readingAt(time: Micros): Sourced;
}

/**
 * Reads each target's history up to the start of today. Only whole working days count, so a result changes only once a
 * day or when a late fact arrives.
 */
export async function readHistories(
  targets: readonly Pick<Target, "series">[],
  { view, now, calendar }: ConditionContext,
): Promise<ReadingsByDay[]> {
  const today = calendar.dayNumber(now);
  const window = { from: calendar.startOfDay(today - HISTORY_DAYS, now), to: calendar.startOfDay(today, now) - 1 };
  const series = targets.flatMap((target) => target.series);
  const [stored, derived, covered] = await Promise.all([
    thinnedSamples(view, series, window),
    readDerived(series, (measure, subjectIds) => measure.readValues(view, subjectIds, window)),
    Promise.all(targets.map((target) => seriesCoveredFrom(view, target.series, window.from))),
  ]);
  const targetOf = targets.flatMap((target) => target.series.map(() => target));
  const levels = await readLevels(
    view,
    series,
    () => levelTimes(view, window, now),
    (index) => targetOf[index],
  );
  for (const sample of stored.concat(levels)) {
    const exact = { value: sample.value, isExact: true, facts: [sample] };
    derived[sample.seriesIndex]?.push({ at: sample.at, author: 0, asOf: () => exact });
  }
  const entries = series.map(({ subjectId }, index) =>
    (derived[index] ?? []).map(({ at, author, asOf }): Entry => {
      const [day, voter] = [calendar.dayNumber(at), author ? `a${author}` : `s${subjectId}`];
      return {
        at,
        day,
        readingAt(time) {
          const { value, isExact, facts } = asOf(time);
          return { day, voter, hasAuthor: author !== 0, subjectId, value, isExact, facts };
        },
      };
    }),
  );
  const bySeries = entries.values();
  return targets.map((target, index) => {
    const own = target.series
      .flatMap(() => bySeries.next().value ?? [])
      .filter(({ at }) => at >= (covered[index] ?? at));
    return (day) => {
      const until = calendar.startOfDay(day, now);
      return own.filter((entry) => entry.day < day).map(({ readingAt }) => readingAt(until));
    };
  });
}
