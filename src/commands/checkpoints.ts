import { sourceId } from "../access/policy.js";
import type { View } from "../access/view.js";
import type { BulkInsert } from "../db/driver.js";
import { isOneOf, lookUp, sql, texts } from "../db/sql.js";
import type { CheckpointPage, CheckpointRead, CheckpointWrite } from "../protocol/checkpoint.js";
import { isLogKey } from "../protocol/checkpoint.js";
import { LIMITS } from "../protocol/limits.js";
import type { EntityRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";
import { groupBy } from "../util/collections.js";
import { canonicalJson, isObject } from "../util/json.js";
import { withoutRef } from "./erasure/blank.js";
import { readLogKeys } from "./log-keys.js";

export const CHECKPOINTS: BulkInsert = {
  table: "checkpoints",
  shared: ["tenant"],
  columns: { source: "text", name: "text", definition: "text" },
  onConflict: "ON CONFLICT (tenant, source, name) DO UPDATE SET definition = excluded.definition",
};

const LAST_CHARACTER = "\u{10ffff}";

interface CheckpointRow {
  name: string;
  definition: string;
}

export async function readCheckpoints(
  view: View,
  { source, keys, prefix = "", after }: CheckpointRead,
): Promise<CheckpointPage> {
  const own = sql`${view.own("k")} AND k.source = ${sourceId(source)}`;
  const storedKeys = keys && new Set(keys.filter((key) => !isLogKey(key)));
  const [rows, fromLog] = await Promise.all([
    view.all<CheckpointRow>(
      storedKeys
        ? sql`SELECT k.name, k.definition FROM ${texts(storedKeys)} w ${lookUp("checkpoints", "k", sql`${own} AND k.name = w.value`)}`
        : sql`
          SELECT k.name, k.definition FROM checkpoints k
          WHERE ${own} AND ${after?.startsWith(prefix) ? sql`k.name > ${after}` : sql`k.name >= ${prefix}`} AND k.name <= ${prefix + LAST_CHARACTER}
          ORDER BY k.name LIMIT ${LIMITS.checkpoints}`,
    ),
    readLogKeys(view, source, keys ?? []),
  ]);
  return {
    checkpoints: [...rows.map(({ name, definition }) => ({ key: name, value: JSON.parse(definition) })), ...fromLog],
    next: keys ? undefined : rows[LIMITS.checkpoints - 1]?.name,
  };
}

export function writeCheckpoints(commit: Commit, { source, checkpoints }: CheckpointWrite): void {
  const { transaction, tenant } = commit;
  const id = sourceId(source);
  const latest = [...new Map(checkpoints.map(({ key, value }) => [key, value]))];
  transaction.insert(
    CHECKPOINTS,
    [tenant.id],
    latest.filter(([, value]) => value !== null).map(([key, value]) => [id, key, JSON.stringify(value)]),
  );
  const gone = latest.filter(([, value]) => value === null).map(([key]) => key);
  deleteCheckpoints(commit, id, gone);
}

/**
 * A value that has a `ref` names entities by type and id, so a string that only equals the id is something else, such
 * as a project's number. In any other value we cannot tell, and take the id for a mention.
 */
function mayMention(value: unknown, erased: EntityRef): boolean {
  const isTyped = isObject(value) && isObject(value.ref) && "type" in value.ref && "id" in value.ref;
  return !isTyped || canonicalJson(withoutRef(value, erased)) !== canonicalJson(value);
}

/** Deletes the checkpoints whose values name an erased subject, since they hold its id too. */
export async function forgetCheckpoints(commit: Commit, erased: EntityRef): Promise<void> {
  const { view } = commit;
  const rows = await view.all<CheckpointRow & { source: string }>(sql`
    SELECT k.source, k.name, k.definition FROM checkpoints k
    WHERE ${view.own("k")} AND replace(k.definition, ${JSON.stringify(erased.id)}, '') <> k.definition`);
  const mentions = rows.filter(({ definition }) => mayMention(JSON.parse(definition), erased));
  for (const [source, own] of groupBy(mentions, (row) => row.source))
    deleteCheckpoints(
      commit,
      source,
      own.map(({ name }) => name),
    );
}

function deleteCheckpoints({ transaction, tenant }: Commit, source: string, keys: string[]): void {
  if (keys.length > 0)
    transaction.run(
      sql`DELETE FROM checkpoints WHERE tenant = ${tenant.id} AND source = ${source} AND ${isOneOf("name", keys)}`,
    );
}
