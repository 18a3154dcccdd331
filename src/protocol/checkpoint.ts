import { z } from "zod";
import { LIMITS } from "./limits.js";
import { sourceRefSchema } from "./observation.js";
import { textUpTo } from "./schema.js";

const key = textUpTo(LIMITS.checkpointKeyBytes);

const value = z
  .unknown()
  .refine((json): boolean => json !== undefined, "is required; null deletes the checkpoint")
  .refine(
    (json) => (JSON.stringify(json)?.length ?? 0) <= LIMITS.observationBytes,
    `is larger than ${LIMITS.observationBytes} bytes`,
  );

export const checkpointWriteSchema = z.strictObject({
  source: sourceRefSchema,
  checkpoints: z.array(z.strictObject({ key, value })).max(LIMITS.checkpoints),
});

export const checkpointReadSchema = z
  .strictObject({
    source: sourceRefSchema,
    keys: z.array(key).max(LIMITS.checkpoints).optional(),
    prefix: key.optional(),
    after: key.optional(),
  })
  .refine(({ keys, prefix, after }) => !keys || !(prefix || after), "must have either keys, or prefix and after");

export type CheckpointWrite = z.output<typeof checkpointWriteSchema>;
export type CheckpointRead = z.output<typeof checkpointReadSchema>;

/**
 * What a producer remembers between runs. Checkpoints are in the same database as the facts, so a backup holds both.
 * They are written in a separate commit, so after a crash or a race they can lag behind the facts.
 */
export type Checkpoint = CheckpointWrite["checkpoints"][number];

export interface CheckpointPage {
  checkpoints: Checkpoint[];
  /** Pass this as `after` to read the next page. */
  next?: string | undefined;
}
