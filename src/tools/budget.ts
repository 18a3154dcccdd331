import { invalidArgument } from "../protocol/schema.js";
import type { Key } from "../util/collections.js";
import { isObject, type JsonObject } from "../util/json.js";
import { clip, jsonBytes } from "./clip.js";
import type { AnswerDraft, Section, SectionEntry } from "./page.js";
import { tokenCounter } from "./tokens.js";

/**
 * Hosts limit an answer's bytes as well as its tokens. Without this cap, very regular text could take more than eight
 * bytes a token.
 */
const BYTES_PER_TOKEN = 3.5;
/**
 * An item with more bytes than this for each token of the budget is too large for any page. It is clipped to
 * `CLIPPED_PER_TOKEN` bytes for each token.
 */
const OVERSIZED_PER_TOKEN = 2.4;
const CLIPPED_PER_TOKEN = 0.5;
const SMALLEST_CLIP_BYTES = 500;
const SMALLEST_HEAD_BYTES = 200;

/** This is the part of a draft that fits on one page, before `meta` is added. */
export interface Fitted {
  body: JsonObject;
  truncated: boolean;
  clipped: boolean;
  /** For each unfinished section, this has the key after which the next page goes on. */
  unfinished: Record<string, Key>;
}

interface Slot extends SectionEntry {
  section: Section;
  bytes: number;
  clipped: boolean;
}

/**
 * Orders the items for the budget. Urgent sections come first, and the others take turns, so that one long list cannot
 * crowd out the rest.
 */
function inTurn(sections: readonly Section[]): Slot[] {
  const slots = sections.flatMap((section) =>
    section.entries.map((entry, index) => ({
      turn: section.urgent ? -1 : index,
      slot: { ...entry, section, bytes: jsonBytes(entry.item), clipped: false },
    })),
  );
  return slots.sort((a, b) => a.turn - b.turn).map(({ slot }) => slot);
}

function clipSlot(slot: Slot, bytes: number): Slot {
  const { section, item } = slot;
  if (section.shape === "text") return slot;
  const [key, value] = section.shape === "map" ? (item as [string, unknown]) : [undefined, item];
  const cut = key === undefined ? clip(value, bytes) : [key, clip(value, bytes)];
  return { ...slot, item: cut, bytes: jsonBytes(cut), clipped: slot.clipped || jsonBytes(cut) !== slot.bytes };
}

function shaped({ shape }: Section, items: unknown[]): unknown {
  if (shape === "map") return Object.fromEntries(items as [string, unknown][]);
  if (shape === "text") return items.join("");
  return shape === "one" ? items[0] : items;
}

function assemble(
  draft: AnswerDraft,
  shown: readonly Slot[],
  resumedAt: Record<string, Key>,
  headBytes: number,
): Fitted {
  const isHeadClipped = jsonBytes(draft.head) > headBytes;
  const body = { ...(isHeadClipped ? (clip(draft.head, headBytes) as JsonObject) : draft.head) };
  const unfinished: Record<string, Key> = {};
  for (const section of draft.sections) {
    const own = shown.filter((slot) => slot.section === section);
    const isCut = section.more || own.length < section.entries.length;
    if (isCut) unfinished[section.path] = own.at(-1)?.key ?? resumedAt[section.path] ?? [];
    // A section that got no room is left out, because an empty list would tell the agent that there is nothing.
    if (isCut && own.length === 0) continue;
    const [outer = "", inner] = section.path.split(".");
    const value = shaped(
      section,
      own.map(({ item }) => item),
    );
    body[outer] = inner ? { ...(body[outer] as JsonObject), [inner]: value } : value;
  }
  for (const [outer] of Object.keys(unfinished).map((path) => path.split("."))) {
    const part = body[outer ?? ""];
    if (isObject(part) && "truncated" in part) body[outer ?? ""] = { ...part, truncated: true };
  }
  const clipped = isHeadClipped || shown.some((slot) => slot.clipped);
  if (clipped && draft.wholeIn) unfinished[draft.wholeIn] = [];
  return {
    body,
    clipped,
    unfinished,
    truncated: clipped || Object.keys(unfinished).length > 0 || Boolean(draft.truncated),
  };
}

function countWithin(slots: readonly Slot[], bytes: number): number {
  let total = 0;
  const over = slots.findIndex((slot) => {
    total += slot.bytes;
    return total > bytes;
  });
  return over < 0 ? slots.length : over;
}

/**
 * Takes as much of a draft as fits, and at least one item so that paging always moves on.
 * `serialise` gives the whole answer's text for a candidate page.
 */
export async function fitToBudget(
  draft: AnswerDraft,
  maxTokens: number,
  resumedAt: Record<string, Key>,
  serialise: (page: Fitted) => string,
): Promise<Fitted> {
  const maxBytes = maxTokens * BYTES_PER_TOKEN;
  /** Gives the share of the budget that a page uses. */
  const load = async (page: Fitted): Promise<number> => {
    const text = serialise(page);
    const bytes = Buffer.byteLength(text);
    // A token is at least a byte, so a short answer needs no counting.
    if (bytes <= maxTokens || bytes > maxBytes) return bytes / maxBytes;
    return (await tokenCounter())(text) / maxTokens;
  };

  const whole = inTurn(draft.sections);
  if (countWithin(whole, maxBytes) === whole.length) {
    const page = assemble(draft, whole, resumedAt, Number.POSITIVE_INFINITY);
    if ((await load(page)) <= 1) return page;
  }

  const clipBytes = Math.max(maxTokens * CLIPPED_PER_TOKEN, SMALLEST_CLIP_BYTES);
  const slots = whole.map((slot) => (slot.bytes > maxTokens * OVERSIZED_PER_TOKEN ? clipSlot(slot, clipBytes) : slot));
  for (let count = Math.max(countWithin(slots, maxBytes * 0.9), 1); count > 0; ) {
    const page = assemble(draft, slots.slice(0, count), resumedAt, clipBytes);
    const used = await load(page);
    if (used <= 1) return page;
    count = Math.min(count - 1, Math.max(Math.floor(count / used), 1));
  }

  for (let bytes = clipBytes; bytes > 50; bytes *= 0.7) {
    const page = assemble(
      draft,
      whole.slice(0, 1).map((slot) => clipSlot(slot, bytes)),
      resumedAt,
      Math.max(bytes, SMALLEST_HEAD_BYTES),
    );
    if ((await load(page)) <= 1) return page;
  }
  // Not even one item fits beside the head. A first page may go out with none, because later pages have a smaller head
  // and so leave more room.
  const headAlone = assemble(draft, [], resumedAt, SMALLEST_HEAD_BYTES);
  if (Object.keys(resumedAt).length === 0 && (await load(headAlone)) <= 1) return headAlone;
  throw invalidArgument("max_tokens", "is too small for the ids in this answer; raise it");
}
