import { z } from "zod";
import { metaSchema, noteSchema, refSchema, sourceSchema, timeSchema } from "./common.js";
import { factDataSchema, factKindSchema } from "./fact.js";

const timelineItemSchema = z.strictObject({
  observation_id: z.string(),
  kind: factKindSchema,
  occurred_at: timeSchema,
  source: sourceSchema,
  data: factDataSchema,
});

export const timelineAnswerSchema = z.strictObject({
  subject: refSchema,
  note: noteSchema,
  items: z.array(timelineItemSchema).optional(),
  meta: metaSchema,
});

export type TimelineItem = z.output<typeof timelineItemSchema>;
export type TimelineAnswer = z.output<typeof timelineAnswerSchema>;
