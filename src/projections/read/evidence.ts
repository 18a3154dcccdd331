import type { View } from "../../access/view.js";
import { sql } from "../../db/sql.js";
import { entryAt, LOG_COLUMNS } from "../../log/entries.js";
import { type FactRow, toLoggedFact } from "../../log/facts.js";
import type { EvidenceRef } from "../../protocol/observation.js";
import { evidenceKey } from "../write/fold.js";

/** Finds a ref as the newest readable fact cites it, preferring a citation that has a resolver. */
export async function findEvidence(view: View, ref: string, version?: string): Promise<EvidenceRef | undefined> {
  const row = await view.first<FactRow>(sql`
    SELECT ${LOG_COLUMNS} FROM evidence e ${entryAt(view, "e.pos")}
    WHERE ${view.live("e")} AND e.ref_key = ${evidenceKey(ref, version)}
      AND ${view.readable("l")}
    ORDER BY e.resolvable DESC, e.at DESC, e.pos DESC LIMIT 1`);
  const cited = row && toLoggedFact(view, row).observation?.evidence;
  const matches = cited?.filter((item) => item.ref === ref && (version === undefined || item.version === version));
  return matches?.find((item) => item.resolver) ?? matches?.[0];
}
