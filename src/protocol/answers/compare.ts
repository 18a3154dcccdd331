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
  unit: z.string(),
  evidence: evidenceSchema,
});

const bucketItemSchema = z.strictObject({
  group: groupSchema.optional(),
  from: timeSchema,
  value: z.number().nullable(),
  count: z.int(),
  unit: z.string(),
});

export const compareAnswerSchema = z.strictObject({
  note: noteSchema,
  results: z.array(comparisonRowSchema).optional(),
  buckets: z.array(bucketItemSchema).optional(),
  meta: metaSchema,
});

export type ComparisonRow = z.output<typeof comparisonRowSchema>;
export type BucketItem = z.output<typeof bucketItemSchema>;
export type CompareAnswer = z.output<typeof compareAnswerSchema>;
