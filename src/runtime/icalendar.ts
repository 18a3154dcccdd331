import ICAL from "ical.js";
import { DateTime } from "luxon";
import { LIMITS } from "../protocol/limits.js";
import { messageOf, quote } from "../util/errors.js";

type Component = InstanceType<typeof ICAL.Component>;
type CalendarEvent = InstanceType<typeof ICAL.Event>;
type CalendarTime = InstanceType<typeof ICAL.Time>;

export interface ListedDay {
  date: string;
  isOffDay: boolean;
}

interface Occurrence {
  item: CalendarEvent;
  startDate: CalendarTime;
  endDate: CalendarTime;
}

/** iCalendar has no field for a day that is worked in exchange for a holiday, so calendars say it in the title. */
const WORKED = /[补補上]班|[(（[【]班[)）\]】]|(?<!non[- ]?|not an? )\bwork(ing)?[- ]?day\b/i;
/** Apple marks days off and worked days with this property, and its other events are neither. */
const APPLE_MARK = "x-apple-special-day";
/** A day on which the clocks go forward has only this many hours. */
const WHOLE_DAY_HOURS = 23;
/** With any other rule, the library may search for ever for a date that does not exist, such as 30 February. */
const SAFE_RULE = /^FREQ=(YEARLY|MONTHLY|WEEKLY(?!.*;BY(?!DAY))|DAILY(?!.*;BY))/;

function eventsIn(text: string): Component[] {
  if (!/^\s*BEGIN:VCALENDAR/i.test(text)) throw new Error("It is neither an iCalendar file nor named *.json.");
  try {
    // The library would take spaces at the end of a line for part of a name. A folded line keeps its own.
    const lines = text.trim().split("\n");
    const parsed = ICAL.parse(
      lines.map((line, n) => (/^[ \t]+\S/.test(lines[n + 1] ?? "") ? line : line.trimEnd())).join("\n"),
    );
    const calendars: unknown[][] = typeof parsed[0] === "string" ? [parsed] : parsed;
    return calendars.flatMap((calendar) => new ICAL.Component(calendar).getAllSubcomponents("vevent"));
  } catch (error) {
    throw new Error(`It is not valid iCalendar: ${messageOf(error)}`);
  }
}

function* occurrencesOf(component: Component, changed: readonly Component[], lastYear: number): Generator<Occurrence> {
  const uid = component.getFirstPropertyValue("uid");
  const exceptions = changed.filter((other) => other.getFirstPropertyValue("uid") === uid);
  const event = new ICAL.Event(component, { exceptions });
  if (!event.startDate) throw new Error(`The event ${quote(event.summary ?? "")} has no DTSTART.`);
  if (!event.isRecurring()) return yield { item: event, startDate: event.startDate, endDate: event.endDate };
  const rules = component.getAllProperties("rrule").map((rule) => String(rule.getFirstValue()));
  if (!rules.every((rule) => SAFE_RULE.test(rule)))
    throw new Error(`The event ${quote(event.summary ?? "")} must repeat by year, month or weekday, or on every day.`);
  const starts = event.iterator();
  for (let start = starts.next(); start && start.year <= lastYear; start = starts.next())
    yield event.getOccurrenceDetails(start);
}

/** Says whether an event is a day off or a worked day. It gives nothing for one that is neither. */
function isOffDay({ component, summary, description }: CalendarEvent, hasMarks: boolean): boolean | undefined {
  if (component.getFirstPropertyValue("status") === "CANCELLED") return undefined;
  const mark = component.getFirstPropertyValue(APPLE_MARK);
  if (hasMarks) return mark ? mark === "WORK-HOLIDAY" : undefined;
  if (WORKED.test(summary ?? "")) return false;
  // Google's calendars also list days such as Halloween, on which people work.
  return /^Observance\b/.test(description ?? "") ? undefined : true;
}

/** Gives the time on the calendar's wall clock. Only a time in UTC is converted, since a holiday is a local date. */
function wallTime(time: CalendarTime, timeZone: string): DateTime {
  const written = DateTime.fromISO(time.toString(), { zone: "utc" });
  const isInstant = time.zone === ICAL.Timezone.utcTimezone && !written.equals(written.startOf("day"));
  return isInstant ? written.setZone(timeZone).setZone("utc", { keepLocalTime: true }) : written;
}

/** Lists the days off and the worked days of an iCalendar file. Repeating events are followed to the end of `lastYear`. */
export function daysInICalendar(text: string, timeZone: string, lastYear: number): ListedDay[] {
  const events = eventsIn(text);
  const hasMarks = events.some((event) => event.hasProperty(APPLE_MARK));
  const changed = events.filter((event) => event.hasProperty("recurrence-id"));
  const days: ListedDay[] = [];
  for (const event of events.filter((one) => !one.hasProperty("recurrence-id"))) {
    for (const { item, startDate, endDate } of occurrencesOf(event, changed, lastYear)) {
      const isOff = isOffDay(item, hasMarks);
      const [start, end] = [wallTime(startDate, timeZone), wallTime(endDate, timeZone)];
      // A meeting or an afternoon off is no holiday, and neither are its repeats.
      if (isOff && !startDate.isDate && end.diff(start).as("hours") < WHOLE_DAY_HOURS) break;
      if (isOff === undefined) continue;
      let day = start.startOf("day");
      do {
        if (days.push({ date: day.toFormat("yyyy-MM-dd"), isOffDay: isOff }) > LIMITS.holidays)
          throw new Error(`It lists more than the limit of ${LIMITS.holidays} days.`);
        day = day.plus({ days: 1 });
      } while (day < end);
    }
  }
  if (days.length === 0) throw new Error("It has no event that lasts a whole day.");
  return days;
}
