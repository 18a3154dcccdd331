import { z } from "zod";
import { dimensionsSchema } from "../schema.js";
import { evidenceSchema, jsonObjectSchema, refSchema, sourceSchema, timeSchema } from "./common.js";

/** An entity that other facts only point at has just its type and id. */
export const entitySummarySchema = refSchema.extend({
  name: z.string().optional(),
  lifecycle: z.string().optional(),
  updated_at: timeSchema.optional(),
  attributes: jsonObjectSchema.optional(),
  evidence: evidenceSchema.optional(),
});

export const sourcedValueSchema = z.strictObject({ value: z.unknown(), occurred_at: timeSchema, source: sourceSchema });

export const stateItemSchema = sourcedValueSchema.extend({
  field: z.string(),
  is_unset: z.literal(true).optional(),
  evidence: evidenceSchema,
});

export const metricChangeItemSchema = z.strictObject({
  subject: refSchema,
  subject_key: z.string().optional(),
  metric: z.string(),
  dimensions: dimensionsSchema.optional(),
  current: z.number(),
  baseline: z.number().optional(),
  delta: z.number().nullish(),
  delta_percent: z.number().nullish(),
  unit: z.string(),
  occurred_at: timeSchema,
});

export const edgeItemSchema = z.strictObject({
  subject: refSchema,
  subject_key: z.string().optional(),
  relation: z.string(),
  target: refSchema,
  target_key: z.string().optional(),
});

export type EntitySummary = z.output<typeof entitySummarySchema>;
export type SourcedValue = z.output<typeof sourcedValueSchema>;
export type StateItem = z.output<typeof stateItemSchema>;
export type MetricChangeItem = z.output<typeof metricChangeItemSchema>;
