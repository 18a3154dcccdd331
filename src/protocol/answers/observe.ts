import { z } from "zod";
import { metaSchema, noteSchema, refSchema, timeSchema } from "./common.js";
import { edgeItemSchema, entitySummarySchema, metricChangeItemSchema, stateItemSchema } from "./entity.js";
import { signalSummarySchema } from "./signal.js";

const exampleSchema = signalSummarySchema
  .pick({ signal_id: true, title: true, subject: true, subject_name: true })
  .partial({ title: true });

const foldedSignalsSchema = signalSummarySchema
  .pick({ type: true, severity: true, status: true })
  .extend({
    rule_id: z.string().optional().describe("Left out when it is the same as type"),
    count: z.int(),
    dormant: z.int().optional().describe("Further Signals, whose subjects have been untouched for weeks"),
    owner: refSchema.optional(),
    owners: z.int().optional(),
    most: z.record(z.string(), z.int()).optional().describe("The counts of the owners that have the most"),
    examples: z.array(exampleSchema).optional(),
  })
  .describe("Many Signals of one rule");

const briefingItemSchema = z.union([signalSummarySchema, foldedSignalsSchema]);

export const observeAnswerSchema = z.strictObject({
  quiet: z.boolean(),
  note: noteSchema,
  open_signals: z.int().optional(),
  scope: refSchema.optional(),
  stale_sources: z.array(signalSummarySchema.extend({ new: z.literal(true).optional() })).optional(),
  signals: z.array(briefingItemSchema).optional(),
  resolved: z.array(briefingItemSchema).optional(),
  entity: entitySummarySchema.optional(),
  changes: z.array(metricChangeItemSchema).optional(),
  covered_from: timeSchema
    .optional()
    .describe("A source's history is whole only from then, so activity counts nothing earlier"),
  activity: z
    .array(
      z.strictObject({
        type: z.string(),
        count: z.int(),
        late: z.int().optional().describe("Received since, but happened well before"),
      }),
    )
    .nullish(),
  state: z.array(stateItemSchema.extend({ subject: refSchema })).optional(),
  graph: z
    .strictObject({
      truncated: z.boolean(),
      nodes: z.array(refSchema.extend({ name: z.string().optional(), depth: z.int() })).optional(),
      edges: z.array(edgeItemSchema).optional(),
    })
    .optional(),
  meta: metaSchema,
});

export type FoldedSignals = z.output<typeof foldedSignalsSchema>;
export type BriefingItem = z.output<typeof briefingItemSchema>;
export type ObserveAnswer = z.output<typeof observeAnswerSchema>;
