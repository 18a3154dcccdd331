import { z } from "zod";
import { entityRefSchema, readerSchema } from "../protocol/observation.js";
import { httpUrl, idText, nameText, variableName } from "../protocol/schema.js";
import { SEVERITIES, WAKING_SEVERITY } from "../protocol/signal.js";
import { parseSpan } from "../util/time.js";

export const notifySchema = z.strictObject({
  /** Sensus remembers under this name how far it has delivered, so a renamed receiver starts afresh. */
  name: nameText,
  url: httpUrl,
  secret_env: variableName,
  reader: readerSchema.prefault({}),
  scope: z.union([idText, entityRefSchema], "must be a name or {type, id}").optional(),
  min_severity: z.enum(SEVERITIES).default(WAKING_SEVERITY),
  delay: z
    .string()
    .refine((text) => parseSpan(text) !== undefined, 'must be a span such as "30s"')
    .default("30s"),
});

export type NotifyEntry = z.output<typeof notifySchema>;
