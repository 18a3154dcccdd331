import { z } from "zod";
import { timeSchema } from "./answers/common.js";
import { LIMITS } from "./limits.js";
import { sourceRefSchema } from "./observation.js";
import { idText, instantText, nameText, textUpTo, typeText } from "./schema.js";

/**
 * Unknown keys are refused, because a sync that ignored a misspelt `scope` would delete what lies outside that scope.
 */
export const syncStartSchema = z
  .strictObject({
    tenant_id: nameText,
    sync_id: nameText.refine(
      (id) => /^[!-~]([ -~]*[!-~])?$/.test(id),
      "must be printable ASCII, as it is sent in a header",
    ),
    mode: z.enum(["snapshot", "reconciliation", "incremental"]),
    source: sourceRefSchema,
    authoritative_deletion: z.boolean().default(false),
    started_at: instantText.optional(),
    scope: z
      .strictObject({
        types: z.array(typeText).min(1).max(LIMITS.argumentListItems).optional(),
        id_prefix: idText.optional(),
      })
      .optional(),
  })
  .refine((sync) => sync.mode !== "incremental" || !sync.authoritative_deletion, {
    path: ["authoritative_deletion"],
    error: "cannot be true in an incremental sync, which does not list everything",
  });

export const syncEndSchema = z.object({
  record_count: z.int().min(0).optional(),
  completed_at: instantText.optional(),
  cursor: textUpTo(LIMITS.cursorBytes).optional(),
  allow_mass_deletion: z.boolean().optional(),
});

export type SyncStart = z.output<typeof syncStartSchema>;
export type SyncEnd = z.output<typeof syncEndSchema>;
export type SyncStartInput = z.input<typeof syncStartSchema>;
export type SyncEndInput = z.input<typeof syncEndSchema>;

export const syncSchema = z.strictObject({
  ...syncStartSchema.shape,
  status: z.enum(["open", "completed", "aborted"]),
  started_at: timeSchema,
  completed_at: timeSchema.nullable(),
  expected_record_count: z.int().nullable(),
  actual_record_count: z.int(),
  cursor: z.string().nullable(),
  deleted_entity_count: z.int(),
});

export type Sync = z.output<typeof syncSchema>;

/** Says whether so many entities would be deleted that a broken listing is likelier than a real clear-out. */
export function isMassDeletion(deleted: number, outOf: number): boolean {
  return deleted > LIMITS.unguardedDeletions && deleted > outOf / 2;
}
