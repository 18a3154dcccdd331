import { z } from "zod";
import { LIMITS } from "../../../protocol/limits.js";
import { attributeValuesSchema, nameText, spanText } from "../../../protocol/schema.js";

const attributeNames = z.array(nameText).max(LIMITS.checkAttributes);

export const failingSchema = z.strictObject({
  kind: z.literal("failing"),
  event: nameText,
  where: attributeValuesSchema.optional(),
  /** Runs that agree on these attributes are runs of one check. */
  check_by: attributeNames.default([]),
  fails_when: attributeValuesSchema.default({ result: "failure" }),
  passes_when: attributeValuesSchema.default({ result: "success" }),
  removed_when: attributeValuesSchema.default({ result: "removed" }),
  in_a_row: z.int().min(1).max(LIMITS.signalEvidence).default(2),
  for: spanText.default("2h"),
  clock: z.enum(["wall", "working"]).default("working"),
  /** These attributes of the first failure are named in the Signal. */
  cite: attributeNames.default([]),
});

export type FailingConfig = z.output<typeof failingSchema>;
