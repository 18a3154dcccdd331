import { z } from "zod";
import { canonicalJson, digest } from "../util/json.js";
import type { Micros } from "../util/time.js";
import type { AccessRestriction } from "./control.js";
import { LIMITS } from "./limits.js";
import { observationSchema, sourceRefSchema } from "./observation.js";
import { textUpTo } from "./schema.js";

const key = textUpTo(LIMITS.checkpointKeyBytes);

const value = z
  .unknown()
  .refine((json): boolean => json !== undefined, "is required; null deletes the checkpoint")
  .refine(
    (json) => (JSON.stringify(json)?.length ?? 0) <= LIMITS.observationBytes,
    `is larger than ${LIMITS.observationBytes} bytes`,
  );

/**
 * Keys with these prefixes are not stored. Reading one asks the log, so that a producer need not keep its own copy of
 * what it has said, which could disagree with the log.
 */
export const LOG_KEYS = {
  /** A subject's type, a space and its id follow. The value is a `StatedAccess`. */
  access: "sensus.access/",
  /** An actor's type, a space and its id follow. The value is a `StatedBot`. */
  bot: "sensus.bot/",
  /** A fact's id follows. The value is true if that fact has been erased. */
  erased: "sensus.erased/",
} as const;

export function isLogKey(name: string): boolean {
  return Object.values(LOG_KEYS).some((prefix) => name.startsWith(prefix));
}

/** The source's access change that is in force on a subject. `within` is the key of the container that it names. */
export interface StatedAccess extends Pick<AccessRestriction, "access" | "readers"> {
  within?: string | undefined;
  at: Micros;
}

export interface StatedBot {
  is_bot: boolean;
  at: Micros;
}

/** A checkpoint's version is a digest of its value, and null if it has none. */
export function versionOf(stored: unknown): string | null {
  return stored === undefined || stored === null ? null : digest(canonicalJson(stored), 32);
}

const storedKey = key.refine((name) => !isLogKey(name), "is read from the log, and cannot be written");

export const checkpointWriteSchema = z.strictObject({
  source: sourceRefSchema,
  checkpoints: z.array(z.strictObject({ key: storedKey, value })).max(LIMITS.checkpoints),
});

/** A guarded commit without its observations, which are checked one by one. */
export const commitGuardSchema = checkpointWriteSchema.extend({
  expect: z
    .array(z.strictObject({ key, version: z.string().nullable() }))
    .max(LIMITS.expectedCheckpoints)
    .describe("Nothing is stored unless each of these checkpoints still has this version"),
  redate_to: z.iso
    .datetime({ offset: true })
    .optional()
    .describe("The present time. The source's entities, relations and access changes that are dated later move to it"),
});

export const guardedCommitSchema = commitGuardSchema.extend({
  observations: z.array(observationSchema).max(LIMITS.batchObservations),
});

export type CommitGuard = z.output<typeof commitGuardSchema>;
export type GuardedCommit = CommitGuard & { observations: readonly unknown[] };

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
 * A guarded commit stores both at once, so that they cannot disagree after a crash or a race.
 */
export type Checkpoint = CheckpointWrite["checkpoints"][number];

export interface CheckpointPage {
  checkpoints: Checkpoint[];
  /** Pass this as `after` to read the next page. */
  next?: string | undefined;
}

/** A source that has this checkpoint is a connection's, and only those who speak for the source may act as it. */
export const CONNECTION_MARK = "sensus.connection";
