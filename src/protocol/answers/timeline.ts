import { z } from "zod";
import { metaSchema, noteSchema, refSchema, sourceSchema, timeSchema } from "./common.js";
import { factDataSchema, factKindSchema } from "./fact.js";

const timelineItemSchema = z.strictObject({
  observation_id: z.string(),
  kind: factKindSchema,
  occurred_at: timeSchema,
  source: sourceSchema,
  subject: refSchema.optional().describe("Left out where it is the subject that was asked for"),
  subject_key: z.string().optional(),
  actor_key: z.string().optional(),
  data: factDataSchema,
});

export const timelineAnswerSchema = z.strictObject({
  subject: refSchema.optional(),
  subject_key: z.string().optional(),
  subject_name: z.string().optional(),
  scope: refSchema.optional(),
  actor: refSchema.optional(),
  window: z.string().optional().describe("The window that was used, where a scope or an actor was given none"),
  subjects: z.int().optional().describe("How many lines there are on all pages, where each is about one subject"),
  note: noteSchema,
  items: z.array(timelineItemSchema).optional(),
  lines: z.array(z.string()).optional().describe("With brief, in place of items"),
  meta: metaSchema,
});

export type TimelineItem = z.output<typeof timelineItemSchema>;
export type TimelineAnswer = z.output<typeof timelineAnswerSchema>;
