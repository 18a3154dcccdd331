import { type Sql, sql } from "../../db/sql.js";
import { ERASED } from "../../log/entries.js";
import { type FactRow, factColumns } from "../../log/facts.js";
import type { Commit } from "../../store/commit.js";

/** Reads are small, because one entry may hold a megabyte. */
const ENTRIES_PER_READ = 200;

/**
 * Scans the whole log, oldest first, for entries that still have content and match `condition`, which calls them `l`.
 */
export async function* searchLog({ view }: Commit, condition: Sql): AsyncGenerator<FactRow[]> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: FactRow[] = await view.all(sql`
      SELECT ${factColumns(view)} FROM log l
      WHERE ${view.own("l")} AND l.pos > ${after} AND l.erased <> ${ERASED.all} AND ${condition}
      ORDER BY l.pos LIMIT ${ENTRIES_PER_READ}`);
    after = rows[ENTRIES_PER_READ - 1]?.pos;
    yield rows;
  }
}

/** Erasure is the only thing that changes an entry of the log. */
export function rewriteEntry(
  { transaction, tenant }: Commit,
  { pos, erased, target }: { pos: number; erased: number; target?: number },
  body: string,
): void {
  transaction.run(sql`
    UPDATE log SET erased = ${erased}, target = ${target || null}, body = ${body} WHERE tenant = ${tenant.id} AND pos = ${pos}`);
}
