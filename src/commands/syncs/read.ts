import type { View } from "../../access/view.js";
import { sql } from "../../db/sql.js";
import { SensusError } from "../../protocol/errors.js";
import type { Sync } from "../../protocol/sync.js";
import { quote } from "../../util/errors.js";

export interface StoredSync {
  sync: Sync;
  /** The log position of the entry that opened the sync. */
  opened: number;
}

export async function findSync(view: View, id: string): Promise<StoredSync | undefined> {
  const row = await view.first<{ opened: number; definition: string }>(sql`
    SELECT y.opened, y.definition FROM syncs y WHERE ${view.live("y")} AND y.sync_id = ${id}`);
  return row && { opened: row.opened, sync: JSON.parse(row.definition) };
}

export function unknownSync(id: string): SensusError {
  return new SensusError("NOT_FOUND", `No sync has the id ${quote(id)}. Start it with POST /v1/syncs.`);
}

export function endedSync({ sync_id, status }: Sync): SensusError {
  return new SensusError("SYNC_CONFLICT", `The sync ${quote(sync_id)} is ${status}. Start a new one, under a new id.`);
}

/** Reads a sync or throws. An open sync's `actual_record_count` is counted now, since it is stored only at the end. */
export async function readSync(view: View, id: string): Promise<StoredSync> {
  const found = await findSync(view, id);
  if (!found) throw unknownSync(id);
  if (found.sync.status !== "open") return found;
  const members = await view.first<{ count: number }>(sql`
    SELECT count(*) AS count FROM sync_members m WHERE ${view.own("m")} AND m.sync = ${found.opened}`);
  return { ...found, sync: { ...found.sync, actual_record_count: members?.count ?? 0 } };
}

export async function openSyncIds(view: View): Promise<string[]> {
  const rows = await view.all<{ definition: string }>(sql`SELECT y.definition FROM syncs y WHERE ${view.live("y")}`);
  return rows
    .map(({ definition }): Sync => JSON.parse(definition))
    .filter(({ status }) => status === "open")
    .map(({ sync_id }) => sync_id);
}
