import { readFile, stat } from "node:fs/promises";
import { z } from "zod";
import { parseJsonBytes } from "../protocol/input.js";
import { LIMITS } from "../protocol/limits.js";
import { parse, parseShape } from "../protocol/schema.js";
import { type CalendarSettings, calendarSchema, dateText } from "../protocol/settings.js";
import { distinct } from "../util/collections.js";
import { messageOf } from "../util/errors.js";
import { decodeLines } from "../util/json.js";
import { DAY, formatTime, type Micros } from "../util/time.js";
import type { ListedDay } from "./icalendar.js";

const holidayCn = z.object({ days: z.array(z.object({ date: dateText, isOffDay: z.boolean() })) });

/** An event that repeats without end is listed until the end of this many years after the present one. */
const YEARS_AHEAD = 2;
const NOTICE = 30 * DAY;

function yearOf(time: Micros): number {
  return Number(formatTime(time).slice(0, 4));
}

async function readDays(path: string, timeZone: string, now: Micros): Promise<ListedDay[]> {
  try {
    if ((await stat(path)).size > LIMITS.bodyBytes) throw new Error(`It is larger than ${LIMITS.bodyBytes} bytes.`);
    const bytes = await readFile(path);
    if (/\.json$/i.test(path)) return parseShape(holidayCn, parseJsonBytes(bytes), "INVALID_ARGUMENT").days;
    // The library is loaded only for those who name such a file.
    const { daysInICalendar } = await import("./icalendar.js");
    return daysInICalendar(decodeLines(bytes), timeZone, yearOf(now) + YEARS_AHEAD);
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Adds the files' holidays and worked days to a calendar. A date that the calendar lists itself stays as it is. */
export async function withHolidayFiles(
  calendar: CalendarSettings,
  paths: readonly string[],
  now: Micros,
): Promise<CalendarSettings> {
  const { holidays, working_days = [], time_zone } = calendar;
  const own = new Set([...holidays, ...working_days]);
  const listed = (await Promise.all(paths.map((path) => readDays(path, time_zone, now)))).flat();
  const joined = (dates: string[], isOff: boolean): string[] =>
    distinct([
      ...dates,
      ...listed.filter(({ date, isOffDay }) => isOffDay === isOff && !own.has(date)).map(({ date }) => date),
    ]).sort();
  return parse(calendarSchema, {
    ...calendar,
    holidays: joined(holidays, true),
    working_days: joined(working_days, false),
  });
}

/** Returns a warning if the holidays have run out or soon will. They are published a year at a time. */
export function holidaysRunningOut(calendar: CalendarSettings | undefined, now: Micros): string | undefined {
  const last = calendar?.holidays.toSorted().at(-1);
  const lastYear = Number(last?.slice(0, 4));
  if (!last || lastYear >= yearOf(now + NOTICE)) return undefined;
  const hasRunOut = lastYear < yearOf(now);
  return `The holidays ${hasRunOut ? "have run out" : "run out this year"}: the last is ${last}. Add those of ${yearOf(hasRunOut ? now : now + NOTICE)} to settings.calendar, and run sensus apply.`;
}
