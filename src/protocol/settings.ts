import { z } from "zod";
import { LIMITS } from "./limits.js";
import { accessSchema } from "./observation.js";
import { idText } from "./schema.js";

const FIELD_STARTS = ["name", "lifecycle", "attributes.", "state."];

function namesFields(pattern: string): boolean {
  const isPrefix = pattern.endsWith("*") && FIELD_STARTS.some((start) => start.startsWith(pattern.slice(0, -1)));
  return (
    isPrefix || FIELD_STARTS.some((start) => (start.endsWith(".") ? pattern.startsWith(start) : pattern === start))
  );
}

const precedenceLine = z.strictObject({
  field: idText.refine(
    namesFields,
    "must be name, lifecycle, attributes.<key> or state.<field>, or the start of one and *",
  ),
  /** Each a system, or system/instance. */
  sources: z.array(idText).max(LIMITS.precedenceLines),
});

export const settingsSchema = z.strictObject({
  precedence: z.array(precedenceLine).max(LIMITS.precedenceLines).optional(),
  default_access: accessSchema.optional(),
});

export type Settings = z.output<typeof settingsSchema>;
