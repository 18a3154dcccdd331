import { z } from "zod";
import { LIMITS } from "../../protocol/limits.js";
import { parseShape } from "../../protocol/schema.js";
import { quote } from "../../util/errors.js";
import { isObject } from "../../util/json.js";
import { type Micros, parseTime, SECOND } from "../../util/time.js";
import { wholeSeconds } from "./report.js";

// The vendors' schemas name the only fields that are read. Descriptions, comments, variables and tokens go no further.

/** Vendors mix `2021-04-28 21:50:00 +0200`, `… UTC` and `….000+0200` with RFC 3339, even in one body. */
export function parseVendorTime(text: string): Micros | undefined {
  return parseTime(text.replace(/ UTC$/, "Z").replace(/ ?([+-]\d\d):?(\d\d)$/, "$1:$2"));
}

export const exactTime = z.string().transform((text, context) => {
  const instant = parseVendorTime(text);
  if (instant === undefined) context.addIssue(`is not a time that Sensus can read: ${quote(text)}`);
  return instant ?? z.NEVER;
});

/** To the second, which hooks and the API agree on. */
export const time = exactTime.transform((instant) => wholeSeconds(instant) * SECOND);

/** People's text, made storable: one odd title must not stop a project's polling for good. */
export const text = z
  .string()
  .transform((given) => given.slice(0, LIMITS.vendorTextCharacters).toWellFormed().replaceAll("\0", "\ufffd"));

export const list = z.array(z.unknown());

export function read<Schema extends z.ZodType>(schema: Schema, payload: unknown): z.output<Schema> {
  return parseShape(schema, payload, "INVALID_ARGUMENT");
}

/** A field of a payload that has not been read yet, or "" if it is no text. */
export function textIn(payload: unknown, field: string): string {
  const value = isObject(payload) ? payload[field] : undefined;
  return typeof value === "string" ? value : "";
}
