import { z } from "zod";
import type { View } from "../access/view.js";
import { type Calendar, type CalendarUnit, calendarOf } from "../measures/calendar.js";
import { LIMITS } from "../protocol/limits.js";
import { entityRefSchema } from "../protocol/observation.js";
import { invalidArgument, nameText, textUpTo } from "../protocol/schema.js";
import { ALL_TIME, clampTime, formatTime, type Micros, parseSpan, parseTime, type Window } from "../util/time.js";

export const entityArgument = z.union([textUpTo(LIMITS.refBytes), entityRefSchema], {
  error: (issue) =>
    issue.input === undefined ? "is required" : 'must be an id, a name or {"type","id"} with a lower-case type',
});

export const windowArgument = z.union(
  [z.strictObject({ from: z.string().optional(), to: z.string().optional() }), z.string()],
  {
    error: (issue) => (issue.input === undefined ? "is required" : 'must be {"from","to"} or a span such as "7d"'),
  },
);

export const namesArgument = z.array(nameText).max(LIMITS.argumentListItems);

/** Every tool takes these. */
export const pagingArguments = {
  limit: z.int().min(1).max(LIMITS.listItems).default(LIMITS.defaultListItems),
  cursor: textUpTo(LIMITS.cursorBytes).optional().describe("meta.next_cursor, with the same other arguments"),
  max_tokens: z.int().min(LIMITS.minTokens).max(LIMITS.maxTokens).default(LIMITS.defaultTokens),
};

/** Reads an RFC 3339 time, or a span that counts back from now. */
export function readInstant(field: string, given: unknown, now: Micros): Micros {
  const text = typeof given === "string" ? given : "";
  const span = parseSpan(text.replace(/^(\d{1,4})w$/, (_, weeks) => `${weeks * 7}d`));
  const time = span === undefined ? parseTime(text) : now - span;
  if (time === undefined) {
    throw invalidArgument(
      field,
      'must be an RFC 3339 time such as "2026-05-04T09:30:00Z", or a span back from now such as "24h"',
    );
  }
  return clampTime(time);
}

const PERIOD = /^(this|last)[_ ](week|month|quarter|year)$/;

/** The window that a name such as `last_month`, or a date, stands for in the calendar's zone. */
function namedPeriod(text: string, now: Micros, calendar: Calendar): Window | undefined {
  const period = (unit: CalendarUnit, time: Micros, later = 0): Window => ({
    from: clampTime(calendar.startOf(unit, time, later)),
    to: clampTime(calendar.startOf(unit, time, later + 1) - 1),
  });
  const [, which, unit] = PERIOD.exec(text) ?? [];
  if (unit) return period(unit as CalendarUnit, now, which === "last" ? -1 : 0);
  if (text === "today" || text === "yesterday") return period("day", now, text === "today" ? 0 : -1);
  const date = text.length === 10 ? calendar.startOfDate(text) : undefined;
  return date === undefined ? undefined : period("day", date);
}

/**
 * Reads a window given as `{from, to}`, or as the text `from` or `from..to`. A missing end is open. An end may also be
 * a date or a named period, which is then included whole, and a name alone stands for just that period.
 */
export function readWindow(
  field: string,
  input: z.output<typeof windowArgument>,
  { view, now }: { view: View; now: Micros },
): Window {
  const calendar = calendarOf(view.settings);
  const alone = typeof input === "string" && !/^\d/.test(input) ? namedPeriod(input, now, calendar) : undefined;
  if (alone) return alone;
  const [from, to] = typeof input === "string" ? input.split(/\.\.(.*)/s) : [input.from, input.to];
  const readEnd = (end: keyof Window, text: string | undefined): Micros =>
    text ? (namedPeriod(text, now, calendar)?.[end] ?? readInstant(`${field}.${end}`, text, now)) : ALL_TIME[end];
  const window = { from: readEnd("from", from), to: readEnd("to", to) };
  if (window.from > window.to) throw invalidArgument(`${field}.from`, `must not be after ${field}.to`);
  return window;
}

/** Writes a window in the form that tools take. */
export function formatWindow({ from, to }: Window): string {
  return `${from > ALL_TIME.from ? formatTime(from) : ""}..${to < ALL_TIME.to ? formatTime(to) : ""}`;
}
