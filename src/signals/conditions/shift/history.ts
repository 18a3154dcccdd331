import { readIntervals, timerFor } from "../../../measures/kinds/duration/intervals.js";
import { SLOT } from "../../../projections/claim.js";
import { readFields } from "../../../projections/read/entities.js";
import { TODAY } from "../../../projections/read/history.js";
import { storedSamplesIn } from "../../../projections/read/samples.js";
import { groupBy } from "../../../util/collections.js";
import type { Micros } from "../../../util/time.js";
import type { CitedFact, ConditionContext, Target } from "../condition.js";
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

/** Only whole working days count, so a verdict changes once a day, and when a late fact comes. */
export async function readHistories(
  targets: readonly Pick<Target, "series">[],
  { view, now, calendar }: ConditionContext,
): Promise<ReadingsByDay[]> {
  const today = calendar.dayNumber(now);
  const window = { from: calendar.startOfDay(today - HISTORY_DAYS, now), to: calendar.startOfDay(today, now) - 1 };
  const series = targets.flatMap((target) => target.series);
  const entries: Entry[][] = series.map(() => []);

  for (const sample of await storedSamplesIn(view, series, window)) {
    const { subjectId, value } = sample;
    const reading = {
      day: calendar.dayNumber(sample.at),
      voter: `s${subjectId}`,
      hasAuthor: false,
      value,
      isExact: true,
      subjectId,
      facts: [sample],
    };
    entries[sample.seriesIndex]?.push({ day: reading.day, readingAt: () => reading });
  }
  for (const [measure, own] of groupBy(series.entries(), ([, one]) => one.measure)) {
    if (!measure) continue;
    const intervals = await readIntervals(
      view,
      measure,
      own.map(([, { subjectId }]) => subjectId),
      { ...TODAY, at: window.to },
      window.from,
    );
    const waiting = [...intervals].flatMap(([subjectId, all]) => (all.at(-1)?.end ? [] : [subjectId]));
    const fieldsOf = await readFields(view, waiting, SLOT.lifecycle, SLOT.lifecycle);
    const time = timerFor(view.settings, measure);
    for (const [index, { subjectId }] of own) {
      for (const { start, end, isCancelled, author, basis } of intervals.get(subjectId) ?? []) {
        if (start.at < window.from || (!end && fieldsOf(subjectId).deleted)) continue;
        const who = {
          day: calendar.dayNumber(start.at),
          voter: author ? `a${author}` : `s${subjectId}`,
          hasAuthor: author !== 0,
          subjectId,
        };
        const ended = end && {
          ...who,
          value: time(start.at, end.at),
          isExact: !isCancelled,
          facts: [start, end, ...basis],
        };
        const readingAt = (until: Micros): Sourced =>
          ended && end.at < until
            ? ended
            : { ...who, value: time(start.at, until), isExact: false, facts: [start, ...basis] };
        entries[index]?.push({ day: who.day, readingAt });
      }
    }
  }

  const bySeries = entries.values();
  return targets.map((target) => {
    const own = target.series.flatMap(() => bySeries.next().value ?? []);
    return (day) => {
      const until = calendar.startOfDay(day, now);
      return own.filter((entry) => entry.day < day).map(({ readingAt }) => readingAt(until));
    };
  });
}
