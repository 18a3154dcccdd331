import { z } from "zod";
import { LIMITS } from "./limits.js";
import { dimensionsSchema, idText, mapOf, nameText, textUpTo, typeText } from "./schema.js";

export const PROTOCOL = "sensus/0.1";

export const DEFAULT_TENANT = "default";

/** The order, from least to most secret, is what a reader's clearance is compared by. */
export const CLASSIFICATIONS = ["public", "internal", "confidential", "restricted"] as const;
export type Classification = (typeof CLASSIFICATIONS)[number];

const principals = z.array(nameText).max(LIMITS.principals);

/**
 * Unknown keys are refused here, unlike in the rest of an observation, so that a misspelt `allow` never exposes data.
 */
export const accessSchema = z.strictObject({
  classification: z.enum(CLASSIFICATIONS).optional(),
  allow: principals.optional(),
  deny: principals.optional(),
  inherit_from_source: z.boolean().optional(),
});

export const entityRefSchema = z.object({ type: typeText, id: idText });

export const sourceRefSchema = z.object({ system: nameText, instance: nameText });

const attributes = mapOf<unknown>("JSON values", LIMITS.attributeKeys, () => true).optional();

export const evidenceRefSchema = z.object({
  type: z.enum(["source_record", "observation", "query", "artifact", "derivation"]),
  ref: textUpTo(LIMITS.refBytes),
  version: z.string().optional(),
  title: z.string().optional(),
  resolver: z.object({ capability: nameText, arguments: attributes }).optional(),
});

const envelope = {
  spec_version: z.literal(PROTOCOL),
  observation_id: idText,
  tenant_id: nameText,
  subject: entityRefSchema,
  occurred_at: z.string(),
  observed_at: z.string(),
  source: sourceRefSchema.extend({
    record_id: z.string().optional(),
    cursor: z.string().optional(),
    sequence: z.int().min(0).optional(),
  }),
  evidence: z.array(evidenceRefSchema).max(LIMITS.evidenceRefs).optional(),
  access: accessSchema.optional(),
  confidence: z.number().min(0).max(1).optional(),
  labels: mapOf<string>("strings", LIMITS.labelKeys, (value) => typeof value === "string").optional(),
  trace_id: z.string().optional(),
};

const entityData = z.object({
  name: z.string().optional(),
  lifecycle: z.enum(["active", "archived", "deleted"]).optional(),
  attributes,
});

const relationData = z.object({
  relation: nameText,
  target: entityRefSchema,
  status: z.enum(["active", "inactive"]),
  attributes,
});

const eventData = z.object({
  type: nameText,
  actor: entityRefSchema.optional(),
  object: entityRefSchema.optional(),
  attributes,
});

const stateData = z
  .object({
    field: nameText,
    operation: z.enum(["set", "unset"]),
    value: z.unknown().optional(),
    previous_value: z.unknown().optional(),
  })
  .refine((data) => data.operation === "unset" || data.value !== undefined, {
    path: ["value"],
    error: 'is required when operation is "set"',
  });

const metricData = z.object({
  metric: nameText,
  value: z.number(),
  unit: nameText,
  interval: z.object({ from: z.string(), to: z.string() }).optional(),
  dimensions: dimensionsSchema.optional(),
  aggregation: z.enum(["gauge", "count", "sum", "average", "min", "max", "p50", "p90", "p95", "p99"]).optional(),
  calculation: z.object({ method: z.enum(["source", "derived"]), definition: z.string().optional() }).optional(),
});

export const observationSchema = z.discriminatedUnion("kind", [
  z.object({ ...envelope, kind: z.literal("entity.observed"), data: entityData }),
  z.object({ ...envelope, kind: z.literal("relation.observed"), data: relationData }),
  z.object({ ...envelope, kind: z.literal("event.occurred"), data: eventData }),
  z.object({ ...envelope, kind: z.literal("state.observed"), data: stateData }),
  z.object({ ...envelope, kind: z.literal("metric.observed"), data: metricData }),
]);

export type Observation = z.output<typeof observationSchema>;
export type ObservationKind = Observation["kind"];
export type ObservationOf<Kind extends ObservationKind> = Extract<Observation, { kind: Kind }>;
export type Access = z.output<typeof accessSchema>;
export type EntityRef = z.output<typeof entityRefSchema>;
export type EvidenceRef = z.output<typeof evidenceRefSchema>;
export type Dimensions = z.output<typeof dimensionsSchema>;

export interface SourceRef {
  system: string;
  instance: string;
}

export const readerSchema = z.strictObject({
  principals: z.array(nameText).max(LIMITS.principals).default(["role:agent"]),
  clearance: z.enum(CLASSIFICATIONS).default("internal"),
});
