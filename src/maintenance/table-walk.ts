import type { View } from "../access/view.js";
import type { BulkInsert } from "../db/driver.js";
import { join, NOTHING, raw, sql, type Value } from "../db/sql.js";

/** Reads are small, because one claim may hold a megabyte. */
const ROWS_PER_READ = 500;

/**
 * Reads a tenant's rows of one table in chunks, ordered by `key`. Each row lists its values in the order of the
 * columns.
 */
export async function* walkTable(
  view: View,
  { table, shared, columns }: BulkInsert,
  key: readonly string[],
): AsyncGenerator<Value[][]> {
  const names = Object.keys(columns);
  const keyList = raw(key.join(", "));
  const rowsOfTenant = shared.includes("generation") ? view.live("t") : view.own("t");
  let after = NOTHING;
  for (;;) {
    const rows = await view.all<Record<string, Value>>(sql`
      SELECT ${raw(names.join(", "))} FROM ${raw(table)} t WHERE ${rowsOfTenant} ${after} ORDER BY ${keyList} LIMIT ${ROWS_PER_READ}`);
    yield rows.map((row) => names.map((name) => row[name] ?? null));
    const last = rows[ROWS_PER_READ - 1];
    if (!last) return;
    after = sql`AND (${keyList}) > (${join(
      key.map((name) => sql`${last[name] ?? null}`),
      ", ",
    )})`;
  }
}
