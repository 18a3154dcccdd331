import { hash } from "node:crypto";
import { messageOf, SensusError } from "./errors.js";
import { LIMITS } from "./limits.js";

export type Scalar = string | number | boolean;
export type JsonObject = Record<string, unknown>;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Drops a byte order mark, and throws on bytes that are not UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  return utf8.decode(bytes);
}

/** With every line ending as LF. The YAML parser takes a lone CR for text, so a leading comment would swallow a file. */
export function decodeLines(bytes: Uint8Array): string {
  return decodeText(bytes).replace(/\r\n?/g, "\n");
}

export function parseJsonBytes(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decodeText(bytes));
  } catch (error) {
    throw new SensusError("INVALID_JSON", `Not valid JSON in UTF-8: ${messageOf(error)}`);
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a user's key without reaching the prototype, where `constructor` and `__proto__` live. */
export function ownValue<T>(map: Record<string, T> | undefined, key: string): T | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}

/** JSON in which key order does not count. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

export function digest(text: string, hexDigits: number): string {
  return hash("sha256", text, "hex").slice(0, hexDigits);
}

/** A 52-bit key for text that is too long to index. */
export function numericDigest(text: string): number {
  return Number.parseInt(digest(text, 13), 16);
}

export interface Flaw {
  path: PropertyKey[];
  message: string;
}

/** Finds the first thing that the databases could not store faithfully. `seen` counts the values on the way. */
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
