import { DateTime, Info, type Zone } from "luxon";
import type { ClockKind } from "../protocol/schema.js";
import type { StoredSettings } from "../protocol/settings.js";
import { type CalendarSettings, calendarSchema, WEEKDAYS } from "../protocol/settings.js";
import { boundedCache } from "../util/cache.js";
import { remembered } from "../util/collections.js";
import { required } from "../util/errors.js";
import { DAY, MINUTE, type Micros, parseSpan } from "../util/time.js";

/** One date in the calendar's time zone. On a day off, `opens` equals `closes`. */
interface Day {
  starts: Micros;
  opens: Micros;
  closes: Micros;
  /**
   * `worked` and `number` are the working time and working days before this date, counted from the first date that was
   * asked about.
   */
  worked: Micros;
  number: number;
}

/** A stretch of the calendar that begins at a local midnight. Weeks begin on Monday. */
export type CalendarUnit = "day" | "week" | "month" | "quarter" | "year";

/** How a rule or a measure counts time. */
export interface Stopwatch {
  between(from: Micros, to: Micros): Micros;
  /** Returns the time at which a span such as `2d` has passed. */
  after(from: Micros, span: string): Micros;
  readonly dayLength: Micros;
}

/** The length of a span such as `2d`, on a clock whose day is this long. */
export function lengthOf(span: string, dayLength: Micros): Micros {
  const length = required(parseSpan(span), "a span");
  return span.endsWith("d") ? (length / DAY) * dayLength : length;
}

const WALL: Stopwatch = {
  between: (from, to) => to - from,
  after: (from, span) => from + lengthOf(span, DAY),
  dayLength: DAY,
};

/** A stopwatch that counts only working time, on which `1d` is one working day. */
export class Calendar implements Stopwatch {
  readonly dayLength: Micros;
  private readonly days = new Map<number, Day>();
  private readonly minutes: [opens: number, closes: number];
  private readonly holidays: ReadonlySet<string>;
  private readonly workingDays: ReadonlySet<string>;
  private readonly zone: Zone;
  private first = 0;
  private last = 0;

  constructor(private readonly settings: CalendarSettings) {
    const [opens = 0, closes = 0] = settings.hours
      .split("-")
      .map((time) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3)));
    this.minutes = [opens, closes];
    this.dayLength = (closes - opens) * MINUTE;
    this.holidays = new Set(settings.holidays);
    this.workingDays = new Set(settings.working_days);
    this.zone = Info.normalizeZone(settings.time_zone);
  }

  on(clock: ClockKind): Stopwatch {
    return clock === "working" ? this : WALL;
  }

  between(from: Micros, to: Micros): Micros {
    return this.workedBy(to) - this.workedBy(from);
  }

  after(from: Micros, span: string): Micros {
    const goal = this.workedBy(from) + lengthOf(span, this.dayLength);
    for (let date = this.dateOf(from); ; date++) {
      const { opens, closes, worked } = this.day(date);
      if (worked + closes - opens >= goal) return opens + goal - worked;
    }
  }

  /** Numbers the working days consecutively. A day off has the number of the next working day. */
  dayNumber(time: Micros): number {
    return this.day(this.dateOf(time)).number;
  }

  /** Returns the local midnight that ends the working day before the numbered one. The search starts at `near`. */
  startOfDay(number: number, near: Micros): Micros {
    let date = this.dateOf(near);
    while (this.day(date).number < number) date++;
    while (this.day(date - 1).number >= number) date--;
    return this.day(date).starts;
  }

  /** Returns the first working date on or after this time, in the form `2026-05-04`. */
  workingDate(time: Micros): string {
    const next = this.startOfDay(this.dayNumber(time) + 1, time);
    return new Date((this.dateOf(next) - 1) * (DAY / 1000)).toISOString().slice(0, 10);
  }

  /** The local midnight at or before a time. */
  midnightBefore(time: Micros): Micros {
    return this.day(this.dateOf(time)).starts;
  }

  /** The start of the day, week or longer unit that holds a time, or of the one so many units later. */
  startOf(unit: CalendarUnit, time: Micros, later = 0): Micros {
    return (
      this.local(time)
        .startOf(unit)
        .plus({ [unit]: later })
        .startOf(unit)
        .toMillis() * 1000
    );
  }

  /** The local date of a time, in the form `2026-05-04`. */
  dateText(time: Micros): string {
    return this.local(time).toISODate() ?? "";
  }

  /** The local midnight that begins a date such as `2026-05-04`, or undefined if the text is no date. */
  startOfDate(text: string): Micros | undefined {
    const date = DateTime.fromFormat(text, "yyyy-MM-dd", { zone: this.zone });
    return date.isValid ? date.toMillis() * 1000 : undefined;
  }

  private local(time: Micros): DateTime {
    return DateTime.fromMillis(Math.floor(time / 1000), { zone: this.zone });
  }

  private workedBy(time: Micros): Micros {
    const { opens, closes, worked } = this.day(this.dateOf(time));
    return worked + Math.min(Math.max(time - opens, 0), closes - opens);
  }

  /** Returns the local date as days since 1970-01-01. It is never more than a day from the UTC date. */
  private dateOf(time: Micros): number {
    const date = Math.floor(time / DAY);
    if (time < this.day(date).starts) return date - 1;
    return time < this.day(date + 1).starts ? date : date + 1;
  }

  private day(date: number): Day {
    const known = this.days.get(date);
    if (known) return known;
    if (this.days.size === 0) {
      [this.first, this.last] = [date, date];
      this.days.set(date, { ...this.hoursOn(date), worked: 0, number: 0 });
    }
    for (; this.last < date; this.last++) {
      const { opens, closes, worked, number } = this.day(this.last);
      this.days.set(this.last + 1, {
        ...this.hoursOn(this.last + 1),
        worked: worked + closes - opens,
        number: number + Number(closes > opens),
      });
    }
    for (; this.first > date; this.first--) {
      const [hours, next] = [this.hoursOn(this.first - 1), this.day(this.first)];
      const length = hours.closes - hours.opens;
      this.days.set(this.first - 1, {
        ...hours,
        worked: next.worked - length,
        number: next.number - Number(length > 0),
      });
    }
    return this.day(date);
  }

  private hoursOn(date: number): Pick<Day, "starts" | "opens" | "closes"> {
    const midnight = new Date(date * (DAY / 1000));
    const offset = this.zone.offset(midnight.getTime() - DAY / 1000);
    // The zone's own arithmetic is slow, and only needed near a change of offset.
    const isSteady = offset === this.zone.offset(midnight.getTime() + (2 * DAY) / 1000);
    const at = (minutes: number): Micros =>
      isSteady
        ? date * DAY + Math.round((minutes - offset) * MINUTE)
        : DateTime.fromJSDate(midnight, { zone: "utc" })
            .plus({ minutes })
            .setZone(this.zone, { keepLocalTime: true })
            .toMillis() * 1000;
    const weekday = WEEKDAYS[(midnight.getUTCDay() + 6) % 7];
    const text = midnight.toISOString().slice(0, 10);
    const isWorking =
      this.workingDays.has(text) || (this.settings.days.some((day) => day === weekday) && !this.holidays.has(text));
    const starts = at(0);
    return isWorking
      ? { starts, opens: at(this.minutes[0]), closes: at(this.minutes[1]) }
      : { starts, opens: starts, closes: starts };
  }
}

const CACHED_CALENDARS = 200;
const calendars = boundedCache<string, Calendar>(CACHED_CALENDARS);

export function calendarOf({ calendar }: StoredSettings): Calendar {
  return remembered(
    calendars,
    JSON.stringify(calendar ?? {}),
    () => new Calendar(calendarSchema.parse(calendar ?? {})),
  );
}
