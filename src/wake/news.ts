import { LIMITS } from "../protocol/limits.js";
import type { Answer } from "../tools/call.js";
import type { JsonObject } from "../util/json.js";

/** `observe`, on a local database or a server. */
export type Observe = (args: JsonObject) => Promise<Answer>;

const LISTS = ["signals", "stale_sources", "resolved"] as const;

/** The whole briefing since a watermark, as one answer. */
export async function briefingSince(observe: Observe, since: string, scope: string | undefined): Promise<Answer> {
  const args = { since, scope, include: ["signals"], limit: LIMITS.listItems, max_tokens: LIMITS.maxTokens };
  const briefing = await observe(args);
  while (briefing.meta.next_cursor) {
    const page = await observe({ ...args, cursor: briefing.meta.next_cursor });
    for (const list of LISTS) if (page[list]) briefing[list] = [briefing[list] ?? [], page[list]].flat();
    briefing.meta = page.meta;
  }
  return briefing;
}

/** A source that was stale already keeps a briefing from being quiet, but wakes no one again. */
export function isWorthWaking({ signals = [], stale_sources = [] }: Answer): boolean {
  const isUrgent = ({ status, severity }: JsonObject): boolean => status === "open" && severity !== "info";
  return (signals as JsonObject[]).some(isUrgent) || (stale_sources as JsonObject[]).some((source) => source.new);
}
