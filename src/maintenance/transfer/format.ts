import { createHash } from "node:crypto";
import { z } from "zod";
import type { Policy } from "../../access/policy.js";
import { CHECKPOINTS } from "../../commands/checkpoints.js";
import { SYNC_MEMBERS } from "../../commands/syncs/members.js";
import type { BulkInsert } from "../../db/driver.js";
import { ENTRY, type EntryKind } from "../../log/entries.js";
import { DELIVERIES } from "../../projections/read/sources.js";
import { accessSchema, entityRefSchema } from "../../protocol/observation.js";
import { isObject, type JsonObject } from "../../util/json.js";

export const EXPORT_FORMAT = 1;

export const headerSchema = z.object({ sensus_export: z.int(), tenant_id: z.string(), entries: z.int() });

const policySchema: z.ZodType<Policy> = z.lazy(() =>
  z.strictObject({
    source: z.object({ system: z.string(), instance: z.string() }),
    access: accessSchema.optional(),
    container: z.string().optional(),
    about: z.string().optional(),
    requires: policySchema.optional(),
    anyOf: z.array(policySchema).optional(),
  }),
);

const object = z.custom<JsonObject>(isObject, "must be an object");

/**
 * One exported log entry. A fact has `observation`. An erased fact has its id, time and subject instead, and its
 * remains in `body`.
 */
export const entrySchema = z.strictObject({
  pos: z.int(),
  received_at: z.string(),
  kind: z.enum(Object.keys(ENTRY) as EntryKind[]),
  erased: z.enum(["mentions", "all"]).optional(),
  observation: object.optional(),
  observation_id: z.string().optional(),
  occurred_at: z.string().optional(),
  subject: entityRefSchema.optional(),
  /** A fact's policy is left out when it can be derived from the observation. */
  policy: z.custom<Policy>((policy) => policySchema.safeParse(policy).success, "must be a policy").optional(),
  body: object.optional(),
});

export type ExportedEntry = z.output<typeof entrySchema>;

/**
 * These tables hold state that is not in the log, so an export carries their rows. Timers are left out, because an
 * import judges every subject again and that sets them.
 */
export const PENDING: readonly (BulkInsert & { key: string[] })[] = [
  { ...SYNC_MEMBERS, key: ["sync", "pos"] },
  { ...DELIVERIES, key: ["source", "hour"] },
  { ...CHECKPOINTS, key: ["source", "name"] },
];

export const pendingSchema = z.strictObject({
  pending: z.enum(PENDING.map(({ table }) => table)),
  rows: z.array(z.array(z.union([z.string(), z.int()]))),
});

/**
 * The checksum covers each line's JSON and not its bytes, so changed line endings or a byte order mark do not break it.
 */
export class Checksum {
  private readonly hash = createHash("sha256");

  add(line: unknown): string {
    const text = `${JSON.stringify(line)}\n`;
    this.hash.update(text);
    return text;
  }

  end(): string {
    return this.hash.digest("hex");
  }
}
