import { z } from "zod";
import { evidenceSchema, metaSchema, noteSchema, timeSchema } from "./common.js";

const groupSchema = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]))
  .describe("The value of each dimension in group_by, or null where a series lacks it");

const comparisonRowSchema = z.strictObject({
  group: groupSchema,
  current: z.number().nullable(),
  baseline: z.number().nullable().optional().describe("Left out, like the deltas, if no baseline was asked for"),
  delta: z.number().nullable().optional(),
  delta_percent: z.number().nullable().optional(),
  current_sample_count: z.int().optional().describe("Left out for a level's last value, and for groups of events"),
  baseline_sample_count: z.int().optional(),
  open: z.int().optional().describe("Waits that began in the current window and have not ended"),
  baseline_open: z.int().optional(),
  at_least: z
    .array(z.enum(["current", "baseline"]))
    .optional()
    .describe("Open waits decide these values, so they will be higher"),
  unit: z.string(),
  evidence: evidenceSchema.optional().describe("Left out where the answer has one ref for all its rows"),
});

const bucketItemSchema = z.strictObject({
  group: groupSchema.optional(),
  from: z.string().describe("A time, or for a step of the calendar its first date"),
  value: z.number().nullable(),
  count: z.int().optional().describe("How many samples the value is made of"),
  open: z.int().optional(),
  unit: z.string().optional(),
  partial: z.literal(true).optional().describe("The windows, the coverage or the present cut this step"),
});

export const compareAnswerSchema = z.strictObject({
  note: noteSchema,
  covered_from: timeSchema
    .optional()
    .describe("A source's history is whole only from then, so nothing earlier was used"),
  evidence: evidenceSchema.optional(),
  results: z.array(comparisonRowSchema).optional(),
  buckets: z.array(bucketItemSchema).optional(),
  meta: metaSchema,
});

export type ComparisonRow = z.output<typeof comparisonRowSchema>;
export type BucketItem = z.output<typeof bucketItemSchema>;
export type CompareAnswer = z.output<typeof compareAnswerSchema>;
