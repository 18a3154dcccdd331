import { readRuns, timerFor } from "../../../measures/kinds/duration/intervals.js";
import { SLOT } from "../../../projections/claim.js";
import { readFields } from "../../../projections/read/entities.js";
import { TODAY } from "../../../projections/read/history.js";
import { storedSamplesIn } from "../../../projections/read/samples.js";
import { groupBy } from "../../../util/collections.js";
import type { Micros } from "../../../util/time.js";
import type { Cited, Situation, Target } from "../condition.js";
import { HISTORY_DAYS } from "./scan.js";
import type { Reading } from "./votes.js";

export interface Sourced extends Reading {
  subject: number;
  /** Whether the voter is a person. */
  hasAuthor: boolean;
  facts: Cited[];
}

/** One target's readings as they stood at the start of a working day. */
export type History = (day: number) => Sourced[];

interface Entry {
  day: number;
  readingAt(time: Micros): Sourced;
}

/** Only whole working days count, so a verdict changes once a day, and when a late fact comes. */
export async function readHistories(
  targets: readonly Pick<Target, "series">[],
  { view, now, calendar }: Situation,
): Promise<History[]> {
  const today = calendar.dayNumber(now);
  const window = { from: calendar.startOfDay(today - HISTORY_DAYS, now), to: calendar.startOfDay(today, now) - 1 };
  const series = targets.flatMap((target) => target.series);
  const entries: Entry[][] = series.map(() => []);

  for (const sample of await storedSamplesIn(view, series, window)) {
    const { subject, value } = sample;
    const reading = {
      day: calendar.dayNumber(sample.at),
      voter: `s${subject}`,
      hasAuthor: false,
      value,
      isExact: true,
      subject,
      facts: [sample],
    };
    entries[sample.series]?.push({ day: reading.day, readingAt: () => reading });
  }
  for (const [measure, own] of groupBy(series.entries(), ([, one]) => one.measure)) {
    if (!measure) continue;
    const runs = await readRuns(
      view,
      measure,
      own.map(([, { subject }]) => subject),
      { ...TODAY, at: window.to },
      window.from,
    );
    const waiting = [...runs].flatMap(([subject, all]) => (all.at(-1)?.end ? [] : [subject]));
    const fieldsOf = await readFields(view, waiting, SLOT.lifecycle, SLOT.lifecycle);
    const time = timerFor(view.terms.settings, measure);
    for (const [index, { subject }] of own) {
      for (const { start, end, isCancelled, author, basis } of runs.get(subject) ?? []) {
        if (start.at < window.from || (!end && fieldsOf(subject).deleted)) continue;
        const who = {
          day: calendar.dayNumber(start.at),
          voter: author ? `a${author}` : `s${subject}`,
          hasAuthor: author !== 0,
          subject,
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
