import { z } from "zod";
import type { Calendar, CalendarUnit } from "../../measures/calendar.js";
import type { SensusError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { invalidArgument, spanText } from "../../protocol/schema.js";
import { remembered } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import type { Micros, Window } from "../../util/time.js";
import { ALL_TIME, DAY, formatTime, parseSpan } from "../../util/time.js";

const CALENDAR_STEPS = new Map<string, { unit: CalendarUnit; length: Micros }>([
  ["1d", { unit: "day", length: DAY }],
  ["1w", { unit: "week", length: 7 * DAY }],
  ["1mo", { unit: "month", length: 30 * DAY }],
]);

/** Local midnights fall on multiples of this, so all times within one such stretch lie in the same step. */
const QUARTER_HOUR = DAY / 96;

export const bucketArgument = z
  .string()
  .refine(
    (text) => CALENDAR_STEPS.has(text) || spanText.safeParse(text).success,
    `must be "1w", "1mo" or a span such as "1h" or "1d", of at most ${LIMITS.spanDays}d`,
  );

/** How time is cut into buckets. */
export interface Bucketing {
  followsCalendar: boolean;
  startOf(time: Micros): Micros;
  next(start: Micros): Micros;
  format(start: Micros): string;
}

function tooManyBuckets(): SensusError {
  return invalidArgument(
    "bucket",
    `would give more than ${LIMITS.buckets} buckets. Make it longer, or the windows shorter`,
  );
}

function calendarSteps(calendar: Calendar, unit: CalendarUnit): Bucketing {
  const [starts, nexts] = [new Map<number, Micros>(), new Map<Micros, Micros>()];
  const next = (start: Micros): Micros => remembered(nexts, start, () => calendar.startOf(unit, start, 1));
  return {
    followsCalendar: true,
    // The zone's arithmetic is slow, so a step that is known already is looked for first.
    startOf: (time) =>
      remembered(starts, Math.floor(time / QUARTER_HOUR), () => {
        for (const [start, end] of nexts) if (start <= time && time < end) return start;
        const start = calendar.startOf(unit, time);
        next(start);
        return start;
      }),
    next,
    format: (start) => calendar.dateText(start),
  };
}

/**
 * Reads `bucket`. The days of a metric's samples are those of UTC, unless `hasLocalDays`. A window with no start can only
 * be checked against the limit as its samples are read.
 */
export function readBucketing(
  text: string,
  windows: readonly Window[],
  { calendar, now, hasLocalDays }: { calendar: Calendar; now: Micros; hasLocalDays: boolean },
): Bucketing {
  const step = text === "1d" && !hasLocalDays ? undefined : CALENDAR_STEPS.get(text);
  const length = step?.length ?? required(parseSpan(text), "a span");
  const closed = windows.filter(({ from }) => from > ALL_TIME.from);
  if (closed.reduce((sum, { from, to }) => sum + Math.max(Math.min(to, now) - from, 0), 0) / length > LIMITS.buckets)
    throw tooManyBuckets();
  if (step) return calendarSteps(calendar, step.unit);
  return {
    followsCalendar: false,
    startOf: (time) => Math.floor(time / length) * length,
    next: (start) => start + length,
    format: formatTime,
  };
}

/** The start of every step of some windows up to now. A window with no start begins with the first of `filled`. */
export function stepsIn(
  bucketing: Bucketing,
  windows: readonly Window[],
  filled: readonly Micros[],
  now: Micros,
): Micros[] {
  const starts = new Set(filled);
  const earliest = filled.reduce((least, start) => Math.min(least, start), now);
  for (const { from, to } of windows) {
    const first = bucketing.startOf(from > ALL_TIME.from ? from : earliest);
    for (let start = first; start < Math.min(to, now); start = bucketing.next(start))
      checkBucketCount(starts.add(start).size);
  }
  return [...starts];
}

export function checkBucketCount(count: number): void {
  // Each of the two windows may begin and end inside a bucket.
  if (count > LIMITS.buckets + 4) throw tooManyBuckets();
}

/** Tests whether some windows together hold all of a stretch of time, and it is over. */
export function isWhole({ from, to }: Window, windows: readonly Window[], now: Micros): boolean {
  let reached = from;
  for (const window of windows.toSorted((a, b) => a.from - b.from))
    if (window.from <= reached) reached = Math.max(reached, window.to + 1);
  return to < reached && to <= now;
}
