import { z } from "zod";
import { hasNoRepeats } from "../util/collections.js";
import { LIMITS } from "./limits.js";
import { accessSchema } from "./observation.js";
import { clockSchema, idText, nameText, spanText, stateValues } from "./schema.js";

const FIELD_STARTS = ["name", "lifecycle", "attributes.", "state."];

function namesFields(pattern: string): boolean {
  const isPrefix = pattern.endsWith("*") && FIELD_STARTS.some((start) => start.startsWith(pattern.slice(0, -1)));
  return (
    isPrefix || FIELD_STARTS.some((start) => (start.endsWith(".") ? pattern.startsWith(start) : pattern === start))
  );
}

const precedenceLine = z.strictObject({
  field: idText.refine(
    namesFields,
    "must be name, lifecycle, attributes.<key> or state.<field>, or the start of one and *",
  ),
  /** Each a system, or system/instance. */
  sources: z.array(idText).max(LIMITS.precedenceLines),
});

export const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] as const;

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

function isStretchOfDay(hours: string): boolean {
  return /^([01]\d|2[0-3]):[0-5]\d-(([01]\d|2[0-3]):[0-5]\d|24:00)$/.test(hours) && hours.slice(0, 5) < hours.slice(6);
}

export const calendarSchema = z.strictObject({
  time_zone: z.string().refine(isTimeZone, 'must be a time zone such as "Europe/Berlin"').default("UTC"),
  days: z.array(z.enum(WEEKDAYS)).min(1).default(WEEKDAYS.slice(0, 5)),
  hours: z
    .string()
    .refine(isStretchOfDay, 'must be a stretch of one day, such as "09:00-17:00"')
    .default("00:00-24:00"),
  holidays: z.array(z.iso.date('must be a date such as "2026-12-25"')).max(LIMITS.holidays).default([]),
});

const events = z.array(nameText).max(LIMITS.argumentListItems).optional();

const measureSchema = z
  .strictObject({
    metric: nameText,
    unit: z.enum(["second", "minute", "hour", "day"]).default("hour"),
    clock: clockSchema,
    start: events,
    stop: events,
    cancel: events,
    in_state: z.strictObject({ field: nameText, in: stateValues }).optional(),
  })
  .refine(
    ({ in_state, start, stop, cancel }) => (in_state ? !(start || stop || cancel) : start?.length && stop?.length),
    "must have either start and stop, or in_state",
  )
  .refine(
    ({ start = [], stop = [], cancel = [] }) => hasNoRepeats([...start, ...stop, ...cancel]),
    "must name each event once",
  );

export const settingsSchema = z.strictObject({
  precedence: z.array(precedenceLine).max(LIMITS.precedenceLines).optional(),
  calendar: calendarSchema.optional(),
  sources: z
    .array(z.strictObject({ system: nameText, instance: nameText, expect_every: spanText }))
    .max(LIMITS.expectedSources)
    .optional(),
  default_access: accessSchema.optional(),
  measures: z
    .array(measureSchema)
    .max(LIMITS.measures)
    .refine((measures) => hasNoRepeats(measures.map(({ metric }) => metric)), "must name each metric once")
    .optional(),
});

export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;
export type CalendarSettings = z.output<typeof calendarSchema>;
export type Measure = z.output<typeof measureSchema>;
