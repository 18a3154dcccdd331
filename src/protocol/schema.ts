import { z } from "zod";
import { quote } from "../util/errors.js";
import { isObject, type Scalar } from "../util/json.js";
import { clampTime, DAY, formatTime, type Micros, parseSpan, parseTime } from "../util/time.js";
import { type ErrorCode, SensusError } from "./errors.js";
import type { Flaw } from "./input.js";
import { findUnstorable } from "./input.js";
import { LIMITS } from "./limits.js";

const ISSUES_SHOWN = 3;
/** Listing every flaw of a larger input could take more memory than the input itself. */
const VALUES_CHECKED_IN_FULL = 200;

function fitsIn(text: string, bytes: number): boolean {
  return text.length * 3 <= bytes || Buffer.byteLength(text) <= bytes;
}

export function textUpTo(bytes: number): z.ZodString {
  return z
    .string()
    .refine((text) => text !== "", { error: "must not be empty", abort: true })
    .refine((text) => fitsIn(text, bytes), { error: `is longer than ${bytes} bytes`, abort: true });
}

export const idText = textUpTo(LIMITS.idBytes);
export const nameText = textUpTo(LIMITS.nameBytes);
export const typeText = textUpTo(LIMITS.typeBytes).refine(
  (text) => /^[a-z][a-z0-9_-]*(\.[a-z0-9_-]+)*$/.test(text),
  'must be lower case and dotted, such as "software.change"',
);

/** Names with control characters are reserved for the staging tenants of imports. */
export const tenantName = nameText.refine((name) => !/\p{Cc}/u.test(name), "must hold no control characters");

export const headerSecret = z
  .string()
  .trim()
  .regex(/^[ -~]+$/, "must be printable ASCII, as it is sent in a header");

export function isLoopback(host: string): boolean {
  return /^(localhost|\[?::1\]?|127(\.\d+){3})$/.test(host);
}

export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the secret itself");

export const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

export const spanText = z.string().refine((text) => {
  const span = parseSpan(text) ?? 0;
  return span > 0 && span <= LIMITS.spanDays * DAY;
}, `must be a span such as "90s", "30m", "48h" or "7d", of at most ${LIMITS.spanDays}d`);

/** Validates a map whose keys users choose. `z.record` would drop the key `__proto__`. */
export function mapOf<Value>(
  what: string,
  maxKeys: number,
  accepts: (value: unknown) => boolean,
): z.ZodType<Record<string, Value>> {
  const problem = (map: unknown): string | undefined => {
    if (!isObject(map)) return `must be an object of ${what}`;
    const keys = Object.keys(map);
    if (keys.length > maxKeys) return `has more than ${maxKeys} keys`;
    for (const key of keys) {
      if (!fitsIn(key, LIMITS.nameBytes)) return `has a key longer than ${LIMITS.nameBytes} bytes: ${quote(key)}`;
      if (!accepts(map[key])) return `must hold only ${what}, and ${quote(key)} is something else`;
    }
    return undefined;
  };
  const schema = z.unknown().refine((map) => !problem(map), { error: (issue) => problem(issue.input) });
  return schema.meta({ type: "object" }) as z.ZodType<Record<string, Value>>;
}

export const dimensionsSchema = mapOf<Scalar>(
  "strings, numbers or booleans",
  LIMITS.dimensionKeys,
  (value) => typeof value !== "object",
);

function formatPath(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w-]{1,60}$/.test(String(step)) ? `.${String(step)}` : `[${quote(String(step))}]`;
  });
  return steps.join("").replace(/^\./, "");
}

/** Builds the protocol's error for bad input, in which each message starts with the field that it is about. */
export function invalid(code: ErrorCode, flaws: readonly Flaw[]): SensusError {
  const issues = flaws.slice(0, ISSUES_SHOWN).map(({ path, message }) => ({ field: formatPath(path), message }));
  const sentences = issues.map(({ field, message }) => `${field || "The input"} ${message}`);
  if (flaws.length > issues.length) sentences.push(`and ${flaws.length - issues.length} more`);
  return new SensusError(code, `${sentences.join("; ")}.`, { details: { fields: issues.map(({ field }) => field) } });
}

export function invalidArgument(field: string, message: string): SensusError {
  return invalid("INVALID_ARGUMENT", [{ path: field.split("."), message }]);
}

function oneOf(values: readonly unknown[]): string {
  const list = values.map((value) => JSON.stringify(value)).join(", ");
  return values.length > 1 ? `must be one of ${list}` : `must be ${list}`;
}

const TYPE_NAMES: Record<string, string> = {
  object: "an object",
  record: "an object",
  array: "a list",
  int: "a whole number",
  boolean: "true or false",
};

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "invalid_type":
      return issue.input === undefined
        ? "is required"
        : `must be ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}`;
    case "invalid_value":
      return oneOf(issue.values);
    case "invalid_union":
      return Array.isArray(issue.options) ? oneOf(issue.options) : "has none of the allowed forms";
    case "too_big":
      return issue.origin === "array" ? `has more than ${issue.maximum} items` : `must be at most ${issue.maximum}`;
    case "too_small":
      if (issue.origin === "array") return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}`;
    case "unrecognized_keys": {
      const allowed =
        issue.inst instanceof z.ZodObject ? ` (allowed: ${Object.keys(issue.inst.shape).join(", ")})` : "";
      return `has the unknown key ${issue.keys.slice(0, ISSUES_SHOWN).map(quote).join(", ")}${allowed}`;
    }
    default:
      return undefined;
  }
}

/**
 * Validates against the schema without checking that the whole input can be stored, which suits input of which only a
 * part is kept. By default it stops at the first flaw.
 */
export function parseShape<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode,
  abortEarly = true,
): z.output<Schema> {
  const context = { error: describeIssue, abortEarly };
  const result = schema.safeParse(input, context);
  if (result.success) return result.data;
  throw invalid(code, result.error.issues);
}

export function parse<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode = "INVALID_ARGUMENT",
): z.output<Schema> {
  const seen = { values: 0 };
  const flaw = findUnstorable(input, seen);
  if (flaw) throw invalid(code, [flaw]);
  return parseShape(schema, input, code, seen.values > VALUES_CHECKED_IN_FULL);
}

export function readFutureTime(field: string, text: string, now: Micros): Micros {
  const span = parseSpan(text);
  const time = span === undefined ? parseTime(text) : now + span;
  if (time === undefined || time <= now)
    throw invalidArgument(field, 'must be an RFC 3339 time in the future, or a span from now such as "3d"');
  return clampTime(time);
}

export const clockSchema = z.enum(["wall", "working"]).default("wall");

export const stateValues = z.array(z.unknown()).min(1).max(LIMITS.argumentListItems);

export type ClockKind = z.output<typeof clockSchema>;

/** An RFC 3339 time, which comes out in UTC. */
export const instantText = z.string().transform((text, context) => {
  const instant = parseTime(text);
  if (instant === undefined) context.addIssue("must be an RFC 3339 time with an offset");
  return instant === undefined ? z.NEVER : formatTime(instant);
});

export const attributeValuesSchema = mapOf<unknown>("attribute values", LIMITS.whereClauses, () => true);
