import { z } from "zod";
import { evidenceRefSchema } from "../observation.js";

// The answers' own objects are strict, so that the tests fail on a field that no schema declares. What a source sent
// is described by the observation's schemas, which allow fields that Sensus does not know.

export const timeSchema = z.string().meta({ format: "date-time" });
export const refSchema = z.strictObject({ type: z.string(), id: z.string() });
export const sourceSchema = z.strictObject({ system: z.string(), instance: z.string() });
export const evidenceSchema = z.array(evidenceRefSchema);
export const jsonObjectSchema = z.record(z.string(), z.unknown());

/** Explains an empty list, which an agent would otherwise take to mean that nothing happened. */
export const noteSchema = z.string().optional();

export const metaSchema = z.strictObject({
  request_id: z.string(),
  tenant_id: z.string(),
  as_of: timeSchema,
  watermark: timeSchema.describe("When the newest thing that this reader may see was received"),
  truncated: z.boolean(),
  next_cursor: z.string().optional().describe("Set while there is more. Later pages hold only the unfinished lists"),
  hint: z.string().optional().describe("Set when a value was cut to fit the budget. A cut value may break this schema"),
});

export type Meta = z.output<typeof metaSchema>;

/** Any tool's answer. `ToolAnswers` has the exact type of each. */
export type Answer = Record<string, unknown> & { meta: Meta };
