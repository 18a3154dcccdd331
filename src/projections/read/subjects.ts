import type { View } from "../../access/view.js";
import { BoundRows, exists, ints, lookUp, raw, type Sql, sql } from "../../db/sql.js";
import type { EntityRef } from "../../protocol/observation.js";
import { compareText } from "../../util/collections.js";
import { SLOT, type Slot } from "../claim.js";
import { TRACK } from "../write/fold.js";

/** An entity's ref with its interned id, which never leaves the runtime. */
export interface Subject extends EntityRef {
  subjectId: number;
}

export const SUBJECT_COLUMNS: Sql = raw(`s.subject AS "subjectId", s.type, s.id`);

export function byRef(a: EntityRef, b: EntityRef): number {
  return compareText(a.type, b.type) || compareText(a.id, b.id);
}

/** Joins the subject whose id is in the column `subject`, under the alias `s`. */
export function subjectAt(view: View, subject: string): Sql {
  return lookUp("subjects", "s", sql`${view.own("s")} AND s.subject = ${raw(subject)}`);
}

function subjectWithRef(view: View, type: string, id: string): Sql {
  return lookUp("subjects_by_ref", "s", sql`${view.own("s")} AND s.type = ${raw(type)} AND s.id = ${raw(id)}`);
}

/** Tests whether the subject aliased `s` has a readable claim in this slot. */
export function hasSlot(view: View, slot: Slot): Sql {
  return exists("claims", "k", sql`${view.sees("k")} AND k.subject = s.subject AND k.slot = ${slot}`);
}

/** Tests whether the reader may see any fact about the subject aliased `s`. */
export function isSeen(view: View): Sql {
  return hasSlot(view, SLOT.seen);
}

/** Tests whether `query` lists the subject aliased `s`: it is seen, or it is an owner that only a relation names. */
export function isListed(view: View): Sql {
  const isNamed = exists(
    "claims_by_target",
    "k",
    sql`${view.sees("k")} AND k.item = s.subject AND k.value IS NOT NULL`,
  );
  return sql`(${isSeen(view)} OR (s.type = ${view.pack.hierarchy.ownerType} AND ${isNamed}))`;
}

/**
 * Tests whether the reader may know that the subject aliased `s` exists. That is wider than `isSeen`: a team may appear
 * only as a relation's target, and a subject may have nothing left but a correction on its timeline.
 */
export function isKnown(view: View): Sql {
  const isTarget = exists("claims_by_target", "k", sql`${view.sees("k")} AND k.item = s.subject`);
  const hasTimeline = exists(
    "history",
    "k",
    sql`${view.sees("k")} AND k.subject = s.subject AND k.track = ${TRACK.timeline}`,
  );
  return sql`(${isSeen(view)} OR ${isTarget} OR ${hasTimeline})`;
}

export function subjectsByRef(view: View, refs: readonly EntityRef[], condition: Sql): Promise<Subject[]> {
  const wanted = new BoundRows(
    { type: "text", id: "text" },
    refs.map(({ type, id }) => [type, id]),
  );
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${wanted} w ${subjectWithRef(view, "w.type", "w.id")} WHERE ${condition}`);
}

/** Looks up subjects by id. It does not test access, so the ids must come from rows that the reader may see. */
export async function subjectsAt(view: View, ids: Iterable<number>): Promise<Subject[]> {
  const wanted = ints(new Set(ids));
  if (wanted.rows.length === 0) return [];
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${wanted} w ${subjectAt(view, "w.value")}`);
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

/** Selects the `value` of each type of subject. It does not test access. */
export function allTypes(view: View): Sql {
  return distinctValues(raw("s.type"), sql`FROM subjects_by_ref s WHERE ${view.own("s")}`);
}

/** Finds the subjects of any type that have one of these ids and that the reader may know of. */
export function subjectsWithId(view: View, ids: BoundRows): Promise<Subject[]> {
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS} FROM ${allTypes(view)} t CROSS JOIN ${ids} w ${subjectWithRef(view, "t.value", "w.value")}
    WHERE ${isKnown(view)}`);
}

/** Runs a query that selects a `subjectId`. */
export async function subjectIdsIn(view: View, select: Sql): Promise<number[]> {
  return (await view.all<{ subjectId: number }>(select)).map(({ subjectId }) => subjectId);
}
