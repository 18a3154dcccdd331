import { randomUUID } from "node:crypto";
import type { Snapshot, Transaction } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Caller } from "../identity/caller.js";
import type { JsonObject } from "../util/json.js";
import { formatTime, type Micros } from "../util/time.js";

/** A record of who did what. It never holds a fact's content or says what was erased. */
export interface AuditLine extends JsonObject {
  at: string;
  tenant: string;
  caller: string;
  action: string;
}

/** Records an action. Pass the action's own transaction if it has one, so that both are committed or neither is. */
export function recordAudit(
  transaction: Transaction,
  { tenant, name }: Caller,
  action: string,
  details: JsonObject,
  now: Micros,
): AuditLine {
  const line = { at: formatTime(now), tenant, caller: name, action, ...details };
  transaction.run(
    sql`INSERT INTO audit (tenant_name, at, id, line) VALUES (${tenant}, ${now}, ${randomUUID()}, ${JSON.stringify(line)})`,
  );
  return line;
}

export async function readAudit(snapshot: Snapshot, tenant: string, since: Micros): Promise<AuditLine[]> {
  const rows = await snapshot.all<{ line: string }>(
    sql`SELECT line FROM audit WHERE tenant_name = ${tenant} AND at >= ${since} ORDER BY at, id`,
  );
  return rows.map(({ line }) => JSON.parse(line));
}
