import { z } from "zod";
import type { SensusError } from "../protocol/errors.js";
import { parseJsonBytes } from "../protocol/json.js";
import type { Key } from "../protocol/order.js";
import { invalidArgument, parse } from "../protocol/schema.js";
import type { Micros } from "../protocol/time.js";

/** Holds only what earlier pages showed: no position and no interned id, which would count hidden facts. */
export interface Cursor {
  /** For each unfinished list, the key of its last item shown, or no key if none was. */
  lists: Record<string, Key>;
  /** The first page's time and watermark, for tools whose later pages must keep to them. */
  pinned?: readonly [now: Micros, watermark: Micros] | undefined;
}

const encoded = z.tuple([
  z.string(),
  z.record(z.string(), z.array(z.union([z.string(), z.number()]))),
  z.tuple([z.int(), z.int()]).optional(),
]);

export function badCursor(): SensusError {
  return invalidArgument(
    "cursor",
    "is not from this call. Pass meta.next_cursor unchanged, with the same other arguments",
  );
}

/** `call` is a digest of the tool and its arguments. */
export function encodeCursor(call: string, { lists, pinned }: Cursor): string {
  return Buffer.from(JSON.stringify(pinned ? [call, lists, pinned] : [call, lists])).toString("base64url");
}

export function decodeCursor(call: string, text: string): Cursor {
  try {
    const [madeFor, lists, pinned] = parse(encoded, parseJsonBytes(Buffer.from(text, "base64url")));
    if (madeFor === call) return { lists, pinned };
  } catch {
    // Every kind of damage has the same mend.
  }
  throw badCursor();
}
