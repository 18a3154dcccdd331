import type { View } from "../access/view.js";
import { USING } from "../db/indexes.js";
import { BoundRows, ints, raw, type Sql, sql } from "../db/sql.js";
import type { EntityRef } from "../protocol/observation.js";
import { compareText } from "../protocol/order.js";
import { SLOT } from "./claim.js";

/** An entity's ref with its interned id, which never leaves the runtime. */
export interface Subject extends EntityRef {
  subject: number;
}

export const SUBJECT_COLUMNS: Sql = raw("s.subject, s.type, s.id");

export function byRef(a: EntityRef, b: EntityRef): number {
  return compareText(a.type, b.type) || compareText(a.id, b.id);
}

/** The reader may see a fact about the subject `s`. */
export function isSeen(view: View): Sql {
  return sql`EXISTS (
    SELECT 1 FROM claims k WHERE ${view.sees("k")} AND k.subject = s.subject AND k.slot = ${SLOT.seen} LIMIT 1 OFFSET 0)`;
}

/** Seen, or else the target of a readable relation, as a team is that only owns things. */
export function isKnown(view: View): Sql {
  return sql`(${isSeen(view)} OR EXISTS (
    SELECT 1 FROM claims k WHERE ${view.sees("k")} AND ${USING.claimsByTarget("k")} AND k.item = s.subject))`;
}

export function subjectsByRef(view: View, refs: readonly EntityRef[], condition: Sql): Promise<Subject[]> {
  const wanted = new BoundRows(
    { type: "text", id: "text" },
    refs.map(({ type, id }) => [type, id]),
  );
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${wanted} w CROSS JOIN subjects s
    WHERE ${view.own("s")} AND s.type = w.type AND s.id = w.id AND ${condition}`);
}

/** For ids that came from rows which the reader may see. */
export async function subjectsAt(view: View, ids: Iterable<number>): Promise<Subject[]> {
  const wanted = ints(new Set(ids));
  if (wanted.rows.length === 0) return [];
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${wanted} w CROSS JOIN subjects s WHERE ${view.own("s")} AND s.subject = w.value`);
}

/** The distinct values of an indexed column, found by jumping from each to the next and not by reading every row. */
export function distinctValues(column: Sql, fromWhere: Sql, after = ""): Sql {
  return sql`(
    WITH RECURSIVE found (value) AS (
      SELECT (SELECT ${column} ${fromWhere} AND ${column} > ${after} ORDER BY ${column} LIMIT 1)
      UNION ALL
      SELECT (SELECT ${column} ${fromWhere} AND ${column} > found.value ORDER BY ${column} LIMIT 1)
      FROM found WHERE found.value IS NOT NULL
    ) SELECT value FROM found WHERE value IS NOT NULL)`;
}

/** The known subjects of any type that have one of these ids. */
export function subjectsWithId(view: View, ids: BoundRows): Promise<Subject[]> {
  const types = distinctValues(raw("s.type"), sql`FROM subjects s WHERE ${view.own("s")}`);
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${types} t CROSS JOIN ${ids} w CROSS JOIN subjects s
    WHERE ${view.own("s")} AND s.type = t.value AND s.id = w.value AND ${isKnown(view)}`);
}
