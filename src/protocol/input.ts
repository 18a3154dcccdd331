import { messageOf } from "../util/errors.js";
import type { JsonObject } from "../util/json.js";
import { countJsonValues, decodeText } from "../util/json.js";
import { SensusError } from "./errors.js";
import { LIMITS } from "./limits.js";

/** Counts the values in JSON, and refuses it if there are too many to parse. */
export function requireFewValues(bytes: Uint8Array, maxValues: number = LIMITS.bodyValues): number {
  const values = countJsonValues(bytes);
  if (values <= maxValues) return values;
  throw new SensusError(
    "PAYLOAD_TOO_LARGE",
    `The JSON has more than the limit of ${maxValues} values. Send less at a time.`,
  );
}

export function parseJsonBytes(bytes: Uint8Array, maxValues: number = LIMITS.bodyValues): unknown {
  if (bytes.length >= maxValues) requireFewValues(bytes, maxValues);
  try {
    return JSON.parse(decodeText(bytes));
  } catch (error) {
    throw new SensusError("INVALID_JSON", `Not valid JSON: ${messageOf(error)}`);
  }
}

export interface Flaw {
  path: PropertyKey[];
  message: string;
}

/**
 * Finds the first value that the databases could not store faithfully. It counts the values that it visits in `seen`.
 */
export function findUnstorable(value: unknown, seen: { values: number } = { values: 0 }, depth = 0): Flaw | undefined {
  if (++seen.values > LIMITS.jsonValues)
    return { path: [], message: `is past the limit of ${LIMITS.jsonValues} values in all` };
  if (typeof value === "string") return textFlaw(value);
  if (typeof value === "number" && !Number.isFinite(value)) return { path: [], message: "is too large a number" };
  if (typeof value !== "object" || value === null) return undefined;
  if (depth >= LIMITS.nestingDepth) return { path: [], message: `is nested over ${LIMITS.nestingDepth} levels deep` };
  const isList = Array.isArray(value);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    const flaw = (!isList && textFlaw(key as string)) || findUnstorable((value as JsonObject)[key], seen, depth + 1);
    if (flaw) return { path: [key, ...flaw.path], message: flaw.message };
  }
  return undefined;
}

function textFlaw(text: string): Flaw | undefined {
  if (text.includes("\0")) return { path: [], message: "holds a NUL character; remove it" };
  if (!text.isWellFormed()) return { path: [], message: "holds a lone surrogate; send whole characters" };
  return undefined;
}
