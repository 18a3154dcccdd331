import { z } from "zod";
import { LIMITS } from "../protocol/limits.js";
import { entityRefSchema } from "../protocol/observation.js";
import { invalidArgument, nameText, textUpTo } from "../protocol/schema.js";
import { ALL_TIME, clampTime, type Micros, parseSpan, parseTime, type Window } from "../util/time.js";

export const entityArgument = z.union([textUpTo(LIMITS.refBytes), entityRefSchema], {
  error: (issue) =>
    issue.input === undefined ? "is required" : 'must be an id, a name or {"type","id"} with a lower-case type',
});

export const windowArgument = z.union(
  [z.strictObject({ from: z.string().optional(), to: z.string().optional() }), z.string()],
  {
    error: (issue) => (issue.input === undefined ? "is required" : 'must be {"from","to"} or a span such as "7d"'),
  },
);

export const namesArgument = z.array(nameText).max(LIMITS.argumentListItems);

/** Every tool takes these. */
export const pagingArguments = {
  limit: z.int().min(1).max(LIMITS.listItems).default(LIMITS.defaultListItems),
  cursor: textUpTo(LIMITS.cursorBytes).optional().describe("meta.next_cursor, with the same other arguments"),
  max_tokens: z.int().min(LIMITS.minTokens).max(LIMITS.maxTokens).default(LIMITS.defaultTokens),
};

/** Reads an RFC 3339 time, or a span that counts back from now. */
export function readInstant(field: string, given: unknown, now: Micros): Micros {
  const text = typeof given === "string" ? given : "";
  const span = parseSpan(text);
  const time = span === undefined ? parseTime(text) : now - span;
  if (time === undefined) {
    throw invalidArgument(
      field,
      'must be an RFC 3339 time such as "2026-05-04T09:30:00Z", or a span back from now such as "24h"',
    );
  }
  return clampTime(time);
}

/** Reads a window given as `{from, to}`, or as the text `from` or `from..to`. A missing end is open. */
export function readWindow(field: string, input: z.output<typeof windowArgument>, now: Micros): Window {
  const [from, to] = typeof input === "string" ? input.split(/\.\.(.*)/s) : [input.from, input.to];
  const window = {
    from: from ? readInstant(`${field}.from`, from, now) : ALL_TIME.from,
    to: to ? readInstant(`${field}.to`, to, now) : ALL_TIME.to,
  };
  if (window.from > window.to) throw invalidArgument(`${field}.from`, `must not be after ${field}.to`);
  return window;
}
