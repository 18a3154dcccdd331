import { isObject } from "../util/json.js";

interface Level {
  bytes: number;
  members: number;
  depth: number;
  keepsHandles: boolean;
}

const LEVELS: readonly Level[] = [
  { bytes: 8000, members: 500, depth: 32, keepsHandles: true },
  { bytes: 2000, members: 100, depth: 12, keepsHandles: true },
  { bytes: 500, members: 30, depth: 8, keepsHandles: true },
  { bytes: 160, members: 10, depth: 5, keepsHandles: true },
  { bytes: 60, members: 3, depth: 3, keepsHandles: true },
  { bytes: 32, members: 1, depth: 2, keepsHandles: true },
  { bytes: 32, members: 1, depth: 1, keepsHandles: false },
];

/** An agent passes these fields to its next call, so they are cut last: a part of an id is useless. */
const HANDLES = new Set(["id", "ref", "observation_id", "signal_id", "type", "field", "metric", "evidence"]);

/** The protocol's own objects have at most this many fields, and keep them all. */
const FIELDS_KEPT = 16;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Takes as many whole characters as fit in so many bytes. */
function firstBytes(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

function cut(value: unknown, level: Level, depth: number, isHandle: boolean): unknown {
  const keep = isHandle && level.keepsHandles;
  if (typeof value === "string") {
    const start = keep ? value : firstBytes(value, level.bytes);
    return start === value ? value : `${start}…[${value.length - start.length} more characters]`;
  }
  if (typeof value !== "object" || value === null) return value;
  if (depth >= level.depth && !keep) return "…";
  if (!isObject(value)) {
    const items = value as unknown[];
    const kept = items.slice(0, level.members).map((item) => cut(item, level, depth + 1, keep));
    return items.length > kept.length && !isHandle ? [...kept, `…[${items.length - kept.length} more]`] : kept;
  }
  const members = Object.entries(value);
  const kept = members
    .slice(0, Math.max(level.members, FIELDS_KEPT))
    .map(([key, member]) => [key, cut(member, level, depth + 1, HANDLES.has(key))]);
  if (members.length > kept.length) kept.push(["…", `${members.length - kept.length} more`]);
  return Object.fromEntries(kept);
}

/** Cuts long text and long collections, marking each cut, until the value is about this small or can get no smaller. */
export function clip(value: unknown, bytes: number): unknown {
  let clipped = value;
  for (const level of LEVELS) {
    clipped = cut(value, level, 0, false);
    if (jsonBytes(clipped) <= bytes) break;
  }
  return clipped;
}
