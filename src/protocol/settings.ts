import { z } from "zod";
import { LIMITS } from "./limits.js";
import { accessSchema } from "./observation.js";
import { idText, nameText, spanText } from "./schema.js";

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
  /** Each entry is a `system` or a `system/instance`, and earlier ones win. */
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

export const dateText = z.iso.date('must be a date such as "2026-12-25"');

export const calendarSchema = z.strictObject({
  time_zone: z.string().refine(isTimeZone, 'must be a time zone such as "Europe/Berlin"').default("UTC"),
  days: z.array(z.enum(WEEKDAYS)).min(1).default(WEEKDAYS.slice(0, 5)),
  hours: z
    .string()
    .refine(isStretchOfDay, 'must be a stretch of one day, such as "09:00-17:00"')
    .default("00:00-24:00"),
  holidays: z.array(dateText).max(LIMITS.holidays).default([]),
  /** These dates are worked, whatever `days` and `holidays` say. */
  working_days: z.array(dateText).max(LIMITS.holidays).optional(),
});

/** The settings other than `measures`, whose schema is made from the kinds of measure. */
export const baseSettingsSchema = z.strictObject({
  precedence: z.array(precedenceLine).max(LIMITS.precedenceLines).optional(),
  calendar: calendarSchema.optional(),
  sources: z
    .array(z.strictObject({ system: nameText, instance: nameText, expect_every: spanText }))
    .max(LIMITS.expectedSources)
    .optional(),
  default_access: accessSchema.optional(),
});

export type CalendarSettings = z.output<typeof calendarSchema>;

export type StoredSettings = z.output<typeof baseSettingsSchema> & { measures?: readonly object[] | undefined };
