import { z } from "zod";
import { readTimeline } from "../projections/read/timeline.js";
import type { TimelineItem } from "../protocol/answers/timeline.js";
import { timelineAnswerSchema } from "../protocol/answers/timeline.js";
import { ALL_TIME } from "../util/time.js";
import { entityArgument, namesArgument, readWindow, windowArgument } from "./arguments.js";
import { placeOfFact } from "./page.js";
import { findListed } from "./scope.js";
import { defineTool } from "./tool.js";

export const timeline = defineTool({
  name: "timeline",
  description: "What happened to one entity: its events and state changes as sources reported them, oldest first.",
  positional: "subject",
  input: {
    subject: entityArgument.describe("An id, name or key, or {type,id}"),
    window: windowArgument.optional().describe('RFC 3339 times, or spans back from now ("7d")'),
    types: namesArgument.optional().describe("Event types or state fields"),
    newest_first: z.boolean().optional(),
  },
  output: timelineAnswerSchema,

  async answer({ view, page, now }, args) {
    const window = args.window === undefined ? ALL_TIME : readWindow("window", args.window, { view, now });
    const types = args.types?.length ? args.types : undefined;
    const { found, ref, caveat } = await findListed(view, args.subject);
    const sections = await page.section("items", async (key) => {
      const after = await placeOfFact(view, key);
      const facts = found
        ? await readTimeline(view, {
            subjectId: found.subjectId,
            window,
            types,
            after,
            limit: page.limit + 1,
            isNewestFirst: args.newest_first,
          })
        : [];
      const slice = await page.take([facts], ({ observation }) => [observation.observation_id]);
      return slice.show(
        ({ observation: { observation_id, kind, occurred_at, source, data } }): TimelineItem => ({
          observation_id,
          kind,
          occurred_at,
          source: { system: source.system, instance: source.instance },
          data,
        }),
      );
    });
    return { head: { subject: ref, ...caveat }, sections };
  },
});
