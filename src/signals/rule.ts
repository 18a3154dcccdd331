import { z } from "zod";
import { LIMITS } from "../protocol/limits.js";
import { readerSchema } from "../protocol/observation.js";
import {
  clockSchema,
  dimensionsSchema,
  mapOf,
  nameText,
  spanText,
  stateValues,
  textUpTo,
  typeText,
} from "../protocol/schema.js";
import { SEVERITIES } from "../protocol/signal.js";

const forSamples = z.int().min(1).max(LIMITS.forSamples).default(1);
const direction = z.enum(["increase", "decrease"]);

const conditionSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("threshold"),
    operator: z.enum(["gt", "gte", "lt", "lte"]),
    value: z.number(),
    for_samples: forSamples,
  }),
  z.strictObject({
    kind: z.literal("relative_change"),
    direction,
    threshold_percent: z.number().min(0),
    minimum_baseline: z.number().min(0).default(0),
    for_samples: forSamples,
  }),
  z.strictObject({ kind: z.literal("spike"), factor: z.number().gt(1).default(2) }),
  z.strictObject({ kind: z.literal("shift"), direction, min_ratio: z.number().min(1).default(1.5) }),
  z.strictObject({
    kind: z.literal("state_duration"),
    field: nameText,
    in: stateValues,
    for: spanText,
    clock: clockSchema,
  }),
  z.strictObject({
    kind: z.literal("event_count"),
    event: nameText,
    where: mapOf<unknown>("attribute values", LIMITS.whereClauses, () => true).optional(),
    at_least: z.int().min(1).max(LIMITS.countedEvents),
    within: spanText,
    in_a_row: z.boolean().optional(),
  }),
  z.strictObject({ kind: z.literal("absence"), event: nameText, for: spanText, clock: clockSchema }),
  z.strictObject({ kind: z.literal("overdue"), measure: nameText, for: spanText }),
  z.strictObject({ kind: z.literal("source_stale") }),
]);

const METRIC_CONDITIONS: readonly string[] = ["threshold", "relative_change", "spike", "shift"];

export const ruleSchema = z
  .strictObject({
    rule_id: nameText,
    name: textUpTo(LIMITS.ruleTextBytes),
    enabled: z.boolean().default(true),
    applies_to: z
      .strictObject({
        metric: nameText.optional(),
        unit: nameText.optional(),
        subject_types: z.array(typeText).max(LIMITS.argumentListItems).optional(),
        dimensions: dimensionsSchema.optional(),
        roll_up_to: typeText.optional(),
      })
      .default({}),
    reader: readerSchema.optional(),
    condition: conditionSchema,
    signal_type: nameText,
    severity: z.enum(SEVERITIES),
    confidence: z.number().min(0).max(1).default(0.9),
    title: textUpTo(LIMITS.ruleTextBytes).optional(),
  })
  .superRefine(({ applies_to, condition, reader }, context) => {
    const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: "custom", path, message });
    if (METRIC_CONDITIONS.includes(condition.kind)) {
      if (applies_to.metric === undefined) refuse(`is required for ${condition.kind}`, "applies_to", "metric");
    } else {
      for (const key of ["metric", "unit", "dimensions"] as const) {
        if (applies_to[key] !== undefined) refuse(`has no meaning for ${condition.kind}`, "applies_to", key);
      }
    }
    if (reader && !applies_to.roll_up_to && condition.kind !== "source_stale")
      refuse("is only for a rule with applies_to.roll_up_to", "reader");
  });

export type Rule = z.output<typeof ruleSchema>;
export type RuleInput = z.input<typeof ruleSchema>;
export type ConditionOf<Kind extends Rule["condition"]["kind"]> = Extract<Rule["condition"], { kind: Kind }>;
