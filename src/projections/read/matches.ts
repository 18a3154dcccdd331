import type { View } from "../../access/view.js";
import { ints, NOTHING, type Sql, sql } from "../../db/sql.js";
import { SLOT } from "../claim.js";
import { type Clause, holds, type Selection } from "./clause.js";
import { KEY, NAME } from "./entities.js";
import type { FieldReader, QueryField } from "./field-reader.js";
import { conditionsOf, narrow } from "./narrow.js";
import { containsText } from "./predicate.js";
import { SUBJECT_COLUMNS, type Subject, subjectAt } from "./subjects.js";

const CHUNK = 2000;

/** The cheapest tests come first, so that the others have fewer subjects to read. */
const TEST_ORDER: readonly QueryField["kind"][] = ["ref", "claimed", "derived", "related"];

const NOT_DELETED: Clause = {
  field: { kind: "claimed", claim: { slot: SLOT.lifecycle, name: "" } },
  op: "neq",
  value: "deleted",
};

/** Builds a FROM and a WHERE for these subjects, or for all, under the alias `s`. */
export function fromSubjects(view: View, within: readonly number[] | undefined, alsoJoined: Sql = NOTHING): Sql {
  return within
    ? sql`${ints(within)} w ${subjectAt(view, "w.value")} ${alsoJoined} WHERE TRUE`
    : sql`subjects_by_ref s ${alsoJoined} WHERE ${view.own("s")}`;
}

async function havingText<Row extends Subject>(reader: FieldReader, rows: Row[], text: string): Promise<Row[]> {
  const labels = await Promise.all([NAME, KEY].map((claim) => reader.values({ kind: "claimed", claim }, rows)));
  // An owner that only a relation names has nothing but its id.
  const isOwner = ({ type }: Row): boolean => type === reader.view.pack.hierarchy.ownerType;
  return rows.filter(
    (row) => labels.some((labelOf) => containsText(labelOf(row), text)) || (isOwner(row) && containsText(row.id, text)),
  );
}

/** Keeps the candidates that match by their winning claims. Deleted ones are left out unless a clause is on `lifecycle`. */
export async function keepMatches<Row extends Subject>(
  reader: FieldReader,
  { where, text }: Selection,
  candidates: Row[],
): Promise<Row[]> {
  const namesLifecycle = where.some(({ field }) => field.kind === "claimed" && field.claim.slot === SLOT.lifecycle);
  const clauses = (namesLifecycle ? where : [...where, NOT_DELETED]).toSorted(
    (a, b) => TEST_ORDER.indexOf(a.field.kind) - TEST_ORDER.indexOf(b.field.kind),
  );
  let rows = text === undefined ? candidates : await havingText(reader, candidates, text);
  for (const clause of clauses) {
    const read = await reader.values(clause.field, rows);
    rows = rows.filter((row) => holds(clause, read(row)));
  }
  return rows;
}

/** Yields all the matching entities, in chunks and in no order. */
export async function* allMatches(reader: FieldReader, selection: Selection): AsyncGenerator<Subject[]> {
  const { view } = reader;
  const within = await narrow(view, selection, "all");
  const candidates = await view.all<Subject>(
    sql`SELECT ${SUBJECT_COLUMNS} FROM ${fromSubjects(view, within)} AND ${conditionsOf(view, selection)}`,
  );
  for (let start = 0; start < candidates.length; start += CHUNK)
    yield await keepMatches(reader, selection, candidates.slice(start, start + CHUNK));
}
