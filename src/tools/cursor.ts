import { z } from "zod";
import type { SensusError } from "../protocol/errors.js";
import { invalidArgument, parse } from "../protocol/schema.js";
import type { Key } from "../util/collections.js";
import { digest } from "../util/json.js";
import type { Micros } from "../util/time.js";

/**
 * A cursor holds only what earlier pages showed. A log position or an interned id would let the reader count the facts
 * that are hidden from them.
 */
export interface Cursor {
  /** For each unfinished list, this has the key of the last item shown. The key is empty if no item was shown yet. */
  lists: Record<string, Key>;
  /** Some tools answer later pages as of the first page's time and watermark, which are kept here. */
  pinned?: readonly [now: Micros, watermark: Micros] | undefined;
}

export function badCursor(): SensusError {
  return invalidArgument(
    "cursor",
    "is not from this call. Pass meta.next_cursor unchanged, with the same other arguments",
  );
}

// A cursor is plain text that is safe in a shell, because base64 would cost an agent three times the tokens.
// The form is `check+list,key,key+list,key`, where a number starts with `=`.
const PINNED = "at";
const CHECK_DIGITS = 5;

function encodePart(part: string | number): string {
  if (typeof part === "number") return `=${String(part).replace("+", "")}`;
  return part.replace(/[^\p{L}\p{N}_./:@-]/gu, (other) => Buffer.from(other).toString("hex").replace(/../g, "%$&"));
}

function decodePart(text: string): string | number {
  return text.startsWith("=") ? Number(text.slice(1)) : decodeURIComponent(text);
}

/** `call` names the tool and its arguments. It goes into the check digits, so that another call refuses the cursor. */
export function encodeCursor(call: string, { lists, pinned }: Cursor): string {
  const all = Object.entries({ ...lists, ...(pinned && { [PINNED]: pinned }) });
  const body = all.map(([list, key]) => [list, ...key].map(encodePart).join(",")).join("+");
  return `${digest(call + body, CHECK_DIGITS)}+${body}`;
}

const decoded = z
  .object({ [PINNED]: z.tuple([z.int(), z.int()]).optional() })
  .catchall(z.array(z.union([z.string(), z.number()])));

export function decodeCursor(call: string, text: string): Cursor {
  const body = text.slice(CHECK_DIGITS + 1);
  if (!text.startsWith(`${digest(call + body, CHECK_DIGITS)}+`)) throw badCursor();
  try {
    const all = body.split("+").map((list) => list.split(",").map(decodePart));
    const { [PINNED]: pinned, ...lists } = parse(decoded, Object.fromEntries(all.map(([list, ...key]) => [list, key])));
    return { lists, pinned };
  } catch {
    // Anyone can compute the check digits, so a cursor that passes them may still be malformed.
    throw badCursor();
  }
}
