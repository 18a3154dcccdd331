import { sourceKey } from "../../access/policy.js";
import { ReadSettings, type RestrictionInForce } from "../../access/read-settings.js";
import type { View } from "../../access/view.js";
import { sql } from "../../db/sql.js";
import { newestFirst } from "../../log/facts.js";
import type { AccessRestriction } from "../../protocol/control.js";
import { groupBy } from "../../util/collections.js";
import { CLAIM_COLUMNS, type Claim, claimedValue, SLOT } from "../claim.js";

/**
 * Loads the read settings. The view must hide nothing, because an access restriction also binds readers who may not see
 * the fact that set it.
 */
export async function loadReadSettings(view: View): Promise<ReadSettings> {
  const [settings, claims] = await Promise.all([
    view.first<{ definition: string }>(
      sql`SELECT t.definition FROM settings t WHERE ${view.live("t")} ORDER BY t.pos DESC LIMIT 1`,
    ),
    view.all<Claim>(
      sql`SELECT ${CLAIM_COLUMNS} FROM claims_by_value c WHERE ${view.live("c")} AND c.slot = ${SLOT.restriction}`,
    ),
  ]);
  const restrictions = claims.sort(newestFirst).map(
    (claim): RestrictionInForce => ({
      ...(claimedValue(claim) as AccessRestriction),
      source: view.policy(claim.policy).source,
      setOn: claim.subjectId,
    }),
  );
  const latest = Array.from(
    groupBy(restrictions, ({ source, subject }) => sourceKey(source) + subject).values(),
    ([restriction]) => restriction,
  );
  return new ReadSettings(view.pack, settings && JSON.parse(settings.definition), latest);
}
