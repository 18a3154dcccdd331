import type { z } from "zod";
import { SLOT } from "../../../projections/claim.js";
import { readFields } from "../../../projections/read/entities.js";
import { TODAY } from "../../../projections/read/history.js";
import type { Sample } from "../../../projections/read/samples.js";
import type { ClockKind } from "../../../protocol/schema.js";
import { mapValues } from "../../../util/collections.js";
import { tidy } from "../../../util/numbers.js";
import type { Micros } from "../../../util/time.js";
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
  const { metric, unit, clock, least_change = DEFAULT_LEAST_CHANGE } = definition;
  const stopwatch = calendar.on(clock);
  const unitLength = { second: SECOND, minute: MINUTE, hour: HOUR, day: stopwatch.dayLength }[unit];
  const time = (from: Micros, to: Micros): number => tidy(stopwatch.between(from, to) / unitLength);

  /** Only an interval that reached its stop is a sample, and it is dated there. */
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

  return {
    metric,
    unit,
    inputs: inputsOf(definition),
    leastChange: lengthOf(least_change, stopwatch.dayLength) / unitLength,
    timer: timerOf(definition, clock),
    samplesFrom: (view, steps) => samplesOf(toIntervals(view, definition, steps)),
    readNewest: async (view, subjectIds, horizon, count) =>
      mapValues(await readNewestIntervals(view, definition, subjectIds, horizon, count), samplesOf),
    async readValues(view, subjectIds, { from, to }) {
      const intervals = await readIntervals(view, definition, subjectIds, { ...TODAY, at: to }, from);
      // A deleted subject's interval never ends, and would look like an ever longer wait.
      const running = [...intervals].flatMap(([subjectId, own]) => (own.at(-1)?.end ? [] : [subjectId]));
      const fieldsOf = await readFields(view, running, SLOT.lifecycle, SLOT.lifecycle);
      return mapValues(intervals, (own) =>
        own.filter(({ start, end }) => start.at >= from && (end || !fieldsOf(start.subjectId).deleted)).map(datedValue),
      );
    },
  };
}

/** How long something took, from a start to a stop. */
export const duration = { schema: durationSchema, create: createDuration } satisfies MeasureKind<typeof durationSchema>;
