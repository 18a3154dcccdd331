import { z } from "zod";
import { evidenceSchema, metaSchema, noteSchema, timeSchema } from "./common.js";

const groupSchema = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]))
  .describe("The value of each dimension in group_by, or null where a series lacks it");

const comparisonRowSchema = z.strictObject({
  group: groupSchema,
  current: z.number().nullable(),
  baseline: z.number().nullable(),
  delta: z.number().nullable(),
  delta_percent: z.number().nullable(),
  current_sample_count: z.int(),
  baseline_sample_count: z.int(),
  open: z.int().optional().describe("Waits that began in the current window and have not ended"),
  baseline_open: z.int().optional(),
  at_least: z
    .array(z.enum(["current", "baseline"]))
    .optional()
    .describe("Open waits decide these values, so they will be higher"),
  unit: z.string(),
  evidence: evidenceSchema,
});

const bucketItemSchema = z.strictObject({
  group: groupSchema.optional(),
  from: timeSchema,
  value: z.number().nullable(),
  count: z.int(),
  open: z.int().optional(),
  unit: z.string(),
});

export const compareAnswerSchema = z.strictObject({
  note: noteSchema,
  covered_from: timeSchema
    .optional()
    .describe("A source's history is whole only from then, so nothing earlier was used"),
  results: z.array(comparisonRowSchema).optional(),
  buckets: z.array(bucketItemSchema).optional(),
  meta: metaSchema,
});

export type ComparisonRow = z.output<typeof comparisonRowSchema>;
export type BucketItem = z.output<typeof bucketItemSchema>;
export type CompareAnswer = z.output<typeof compareAnswerSchema>;
