import { z } from "zod";
import { LIMITS } from "./limits.js";
import { dimensionsSchema, nameText, textUpTo, typeText } from "./schema.js";
import { SEVERITIES } from "./signal.js";

const forSamples = z.int().min(1).max(LIMITS.forSamples).default(1);

const threshold = z.strictObject({
  kind: z.literal("threshold"),
  operator: z.enum(["gt", "gte", "lt", "lte"]),
  value: z.number(),
  for_samples: forSamples,
});

const relativeChange = z.strictObject({
  kind: z.literal("relative_change"),
  direction: z.enum(["increase", "decrease"]),
  threshold_percent: z.number().min(0),
  minimum_baseline: z.number().min(0).default(0),
  for_samples: forSamples,
});

export const ruleSchema = z.strictObject({
  rule_id: nameText,
  name: textUpTo(LIMITS.ruleTextBytes),
  enabled: z.boolean().default(true),
  applies_to: z.strictObject({
    metric: nameText,
    unit: nameText.optional(),
    subject_types: z.array(typeText).max(LIMITS.argumentListItems).optional(),
    dimensions: dimensionsSchema.optional(),
  }),
  condition: z.discriminatedUnion("kind", [threshold, relativeChange]),
  signal_type: nameText,
  severity: z.enum(SEVERITIES),
  confidence: z.number().min(0).max(1).default(0.9),
  title: textUpTo(LIMITS.ruleTextBytes).optional(),
});

export type Rule = z.output<typeof ruleSchema>;
export type RuleInput = z.input<typeof ruleSchema>;
export type Threshold = z.output<typeof threshold>;
export type RelativeChange = z.output<typeof relativeChange>;
