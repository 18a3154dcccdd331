import type { CitedFact } from "../../../measures/measure.js";
import { onlyStored, readDerived } from "../../../measures/series.js";
import { storedSamplesIn } from "../../../projections/read/samples.js";
import type { Micros } from "../../../util/time.js";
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

interface Entry {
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
  const [stored, derived] = await Promise.all([
    storedSamplesIn(view, onlyStored(series), window),
    readDerived(series, (measure, subjectIds) => measure.readValues(view, subjectIds, window)),
  ]);
  for (const sample of stored) {
    const exact = { value: sample.value, isExact: true, facts: [sample] };
    derived[sample.seriesIndex]?.push({ at: sample.at, author: 0, asOf: () => exact });
  }
  const entries = series.map(({ subjectId }, index) =>
    (derived[index] ?? []).map(({ at, author, asOf }): Entry => {
      const [day, voter] = [calendar.dayNumber(at), author ? `a${author}` : `s${subjectId}`];
      return {
        day,
        readingAt(time) {
          const { value, isExact, facts } = asOf(time);
          return { day, voter, hasAuthor: author !== 0, subjectId, value, isExact, facts };
        },
      };
    }),
  );
  const bySeries = entries.values();
  return targets.map((target) => {
    const own = target.series.flatMap(() => bySeries.next().value ?? []);
    return (day) => {
      const until = calendar.startOfDay(day, now);
      return own.filter((entry) => entry.day < day).map(({ readingAt }) => readingAt(until));
    };
  });
}
