import { z } from "zod";
import { entityRefSchema } from "./observation.js";
import { idText, nameText } from "./schema.js";

export const erasureSchema = z
  .strictObject({
    tenant_id: nameText.optional(),
    subject: entityRefSchema.optional(),
    observation_id: idText.optional(),
  })
  .refine(
    ({ subject, observation_id }) => (subject === undefined) !== (observation_id === undefined),
    "must have either subject or observation_id",
  );

export type Erasure = z.output<typeof erasureSchema>;

/** Refs of this type take the place of an erased subject. */
export const ERASED_TYPE = "sensus.erased";
