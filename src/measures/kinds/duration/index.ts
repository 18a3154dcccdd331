import type { z } from "zod";
import type { View } from "../../../access/view.js";
import { readEndings } from "../../../projections/read/endings.js";
import type { Horizon } from "../../../projections/read/history.js";
import { TODAY } from "../../../projections/read/history.js";
import type { Sample } from "../../../projections/read/samples.js";
import type { ClockKind } from "../../../protocol/schema.js";
import { mapValues } from "../../../util/collections.js";
import { tidy } from "../../../util/numbers.js";
import type { Micros, Window } from "../../../util/time.js";
import { HOUR, MINUTE, SECOND } from "../../../util/time.js";
import type { Calendar } from "../../calendar.js";
import { lengthOf } from "../../calendar.js";
import type { DatedValue, Measure, MeasureKind, Timer } from "../../measure.js";
import type { Bounds, Interval } from "./definition.js";
import { durationSchema } from "./definition.js";
import { inputsOf, readIntervals, readNewestIntervals, readOpenIntervals, toIntervals } from "./intervals.js";

const DEFAULT_LEAST_CHANGE = "1h";

export function timerOf(bounds: Bounds, clock: ClockKind): Timer {
  return { clock, readRunning: (view, subjectIds) => readOpenIntervals(view, bounds, subjectIds) };
}

function createDuration(definition: z.output<typeof durationSchema>, calendar: Calendar): Measure {
  const { metric, unit, clock, people_only, least_change = DEFAULT_LEAST_CHANGE } = definition;
  const stopwatch = calendar.on(clock);
  const unitLength = { second: SECOND, minute: MINUTE, hour: HOUR, day: stopwatch.dayLength }[unit];
  const time = (from: Micros, to: Micros): number => tidy(stopwatch.between(from, to) / unitLength);

  const counted = (view: View, intervals: Interval[]): Interval[] =>
    people_only ? intervals.filter(({ author }) => !view.readSettings.directives.bots.has(author)) : intervals;

  /** Only an interval that reached its stop is a finished sample, and it takes its place in the log from there. */
  const samplesOf = (intervals: readonly Interval[]): Sample[] =>
    intervals.flatMap(({ start, end, isCancelled, basis }) => {
      if (!end || isCancelled) return [];
      const { subjectId, at, seq, pos } = end;
      return [{ subjectId, at, seq, pos, value: time(start.at, at), aggregated: 0, start, basis }];
    });

  /** A running or cancelled interval would have lasted at least as long as it has, which is evidence too. */
  const datedValue = ({ start, end, isCancelled, author, basis }: Interval): DatedValue => {
    const ended = end && { value: time(start.at, end.at), isExact: !isCancelled, facts: [start, end, ...basis] };
    return {
      at: start.at,
      author,
      asOf: (until) =>
        ended && end.at < until ? ended : { value: time(start.at, until), isExact: false, facts: [start, ...basis] },
    };
  };

  async function begunIn(
    view: View,
    subjectIds: readonly number[],
    { from, to }: Window,
    horizon: Horizon,
  ): Promise<Map<number, Interval[]>> {
    const all = await readIntervals(view, definition, subjectIds, horizon, from);
    const begun = mapValues(all, (own) => counted(view, own).filter(({ start }) => start.at >= from && start.at <= to));
    // The interval of a subject that has ended never will, and would look like an ever longer wait.
    const running = [...begun].flatMap(([subjectId, own]) => (own.some(({ end }) => !end) ? subjectId : []));
    const endings = await readEndings(view, running);
    return mapValues(begun, (own) => own.filter(({ start, end }) => end || !endings.get(start.subjectId)?.cause));
  }

  return {
    metric,
    unit,
    inputs: inputsOf(definition),
    leastChange: lengthOf(least_change, stopwatch.dayLength) / unitLength,
    timer: timerOf(definition, clock),
    samplesFrom: (view, steps) => samplesOf(counted(view, toIntervals(view, definition, steps))),
    readNewest: async (view, subjectIds, horizon, count) =>
      mapValues(await readNewestIntervals(view, definition, subjectIds, horizon, count), (own) =>
        samplesOf(counted(view, own)),
      ),
    readSamples: async (view, subjectIds, window, now) =>
      mapValues(await begunIn(view, subjectIds, window, TODAY), (own) =>
        own.flatMap((interval): Sample[] => {
          const { subjectId, at, seq, pos } = interval.start;
          const open = { subjectId, at, seq, pos, value: Math.max(time(at, now), 0), aggregated: 0, isOpen: true };
          return (interval.end ? samplesOf([interval]) : [open]).map((sample) => ({ ...sample, datedAt: at }));
        }),
      ),
    readValues: async (view, subjectIds, window) =>
      mapValues(await begunIn(view, subjectIds, window, { ...TODAY, at: window.to }), (own) => own.map(datedValue)),
  };
}

/** How long something took, from a start to a stop. */
export const duration = { schema: durationSchema, create: createDuration } satisfies MeasureKind<typeof durationSchema>;
