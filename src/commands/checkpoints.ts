import { sourceId } from "../access/policy.js";
import type { View } from "../access/view.js";
import type { BulkInsert } from "../db/driver.js";
import { isOneOf, lookUp, sql, texts } from "../db/sql.js";
import type { CheckpointPage, CheckpointRead, CheckpointWrite } from "../protocol/checkpoint.js";
import { LIMITS } from "../protocol/limits.js";
import type { EntityRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";

export const CHECKPOINTS: BulkInsert = {
  table: "checkpoints",
  shared: ["tenant"],
  columns: { source: "text", name: "text", definition: "text" },
  onConflict: "ON CONFLICT (tenant, source, name) DO UPDATE SET definition = excluded.definition",
};

const LAST_CHARACTER = "\u{10ffff}";

export async function readCheckpoints(
  view: View,
  { source, keys, prefix = "", after }: CheckpointRead,
): Promise<CheckpointPage> {
  const own = sql`${view.own("k")} AND k.source = ${sourceId(source)}`;
  const rows = await view.all<{ name: string; definition: string }>(
    keys
      ? sql`SELECT k.name, k.definition FROM ${texts(new Set(keys))} w ${lookUp("checkpoints", "k", sql`${own} AND k.name = w.value`)}`
      : sql`
        SELECT k.name, k.definition FROM checkpoints k
        WHERE ${own} AND ${after?.startsWith(prefix) ? sql`k.name > ${after}` : sql`k.name >= ${prefix}`} AND k.name <= ${prefix + LAST_CHARACTER}
        ORDER BY k.name LIMIT ${LIMITS.checkpoints}`,
  );
  return {
    checkpoints: rows.map(({ name, definition }) => ({ key: name, value: JSON.parse(definition) })),
    next: keys ? undefined : rows[LIMITS.checkpoints - 1]?.name,
  };
}

export function writeCheckpoints({ transaction, tenant }: Commit, { source, checkpoints }: CheckpointWrite): void {
  const id = sourceId(source);
  const latest = [...new Map(checkpoints.map(({ key, value }) => [key, value]))];
  transaction.insert(
    CHECKPOINTS,
    [tenant.id],
    latest.filter(([, value]) => value !== null).map(([key, value]) => [id, key, JSON.stringify(value)]),
  );
  const gone = latest.filter(([, value]) => value === null).map(([key]) => key);
  if (gone.length > 0)
    transaction.run(
      sql`DELETE FROM checkpoints WHERE tenant = ${tenant.id} AND source = ${id} AND ${isOneOf("name", gone)}`,
    );
}

/** Deletes the checkpoints whose values name an erased subject, since they hold its id too. */
export function forgetCheckpoints({ transaction, tenant }: Commit, { id }: EntityRef): void {
  transaction.run(sql`
    DELETE FROM checkpoints WHERE tenant = ${tenant.id} AND replace(definition, ${JSON.stringify(id)}, '') <> definition`);
}
