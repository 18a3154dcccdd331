import { sourceKey } from "../../access/policy.js";
import type { Directives } from "../../access/read-settings.js";
import { ReadSettings, type RestrictionInForce } from "../../access/read-settings.js";
import type { View } from "../../access/view.js";
import { sql } from "../../db/sql.js";
import { newestFirst } from "../../log/facts.js";
import type { AccessRestriction, Directive } from "../../protocol/control.js";
import { refKey } from "../../protocol/refs.js";
import { groupBy } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { CLAIM_COLUMNS, type Claim, claimedValue, SLOT } from "../claim.js";
import { detailOf } from "../write/fold.js";

async function loadDirectives(view: View): Promise<Directives> {
  const claims = await view.all<Claim>(
    sql`SELECT ${CLAIM_COLUMNS} FROM claims_by_value c WHERE ${view.live("c")} AND c.slot = ${SLOT.directive}`,
  );
  const [bots, botsStatedAt, completeSince] = [new Set<number>(), new Map<number, Micros>(), new Map<string, Micros>()];
  for (const claim of claims.sort(newestFirst).reverse()) {
    const directive = claimedValue(claim) as Directive;
    if ("source" in directive) completeSince.set(directive.source, directive.completeSince);
    else {
      const actor = detailOf(refKey(directive.actor));
      bots[directive.isBot ? "add" : "delete"](actor);
      botsStatedAt.set(actor, claim.at);
    }
  }
  return { bots, botsStatedAt, completeSince };
}

/**
 * Loads the read settings. The view must hide nothing, because an access restriction also binds readers who may not see
 * the fact that set it.
 */
export async function loadReadSettings(view: View): Promise<ReadSettings> {
  const [settings, claims, directives] = await Promise.all([
    view.first<{ definition: string }>(
      sql`SELECT t.definition FROM settings t WHERE ${view.live("t")} ORDER BY t.pos DESC LIMIT 1`,
    ),
    view.all<Claim>(
      sql`SELECT ${CLAIM_COLUMNS} FROM claims_by_value c WHERE ${view.live("c")} AND c.slot = ${SLOT.restriction}`,
    ),
    loadDirectives(view),
  ]);
  const restrictions = claims.sort(newestFirst).map(
    (claim): RestrictionInForce => ({
      ...(claimedValue(claim) as AccessRestriction),
      source: view.policy(claim.policy).source,
      setOn: claim.subjectId,
      at: claim.at,
      within: view.policy(claim.policy).container,
    }),
  );
  const latest = Array.from(
    groupBy(restrictions, ({ source, subject }) => sourceKey(source) + subject).values(),
    ([restriction]) => restriction,
  );
  return new ReadSettings(view.pack, settings && JSON.parse(settings.definition), latest, directives);
}
