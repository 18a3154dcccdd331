import type { View } from "../../access/view.js";
import { ints, join, lookUp, NOTHING, raw, type Sql, sql, texts } from "../../db/sql.js";
import { distinct } from "../../util/collections.js";
import { SLOT, type Slot, sortKey } from "../claim.js";
import { hasClaim, type KeyTest, keyTestFor, onField, subjectsPassing, textTest } from "./candidates.js";
import { type EntityFields, type Field, parseField, readNamedFields } from "./entities.js";
import { containsText, type Predicate, satisfies } from "./predicate.js";
import { hasSlot, SUBJECT_COLUMNS, type Subject, subjectAt, subjectsWithId } from "./subjects.js";

export interface Search {
  type?: string | undefined;
  where: readonly Predicate[];
  text?: string | undefined;
  /** Limits the search to these subjects. */
  within?: readonly number[] | undefined;
  order?: { field: string; direction: "asc" | "desc" } | undefined;
  /** Limits the search to subjects that have a claim in this slot. */
  having?: Slot;
}

/** A place in the results: the sort key of the ordering field (empty for none), then the ref. */
export type SearchKey = readonly [key: string, type: string, id: string];

export interface Match extends Subject {
  key: string;
}

/** Sorting up to this many candidates is cheaper than walking an index. */
const FEW = 1000;
const LARGEST_CHUNK = 4000;
const NAME: Field = { slot: SLOT.name, name: "" };

/** Where candidates come from, and the key that orders them before their ref. */
interface Pass {
  from: Sql;
  key?: Sql;
}

function keyTests({ where, text }: Search): KeyTest[] {
  const tests = where.flatMap((predicate) => {
    const field = parseField(predicate.field);
    return (field && keyTestFor(field, predicate)) ?? [];
  });
  return text === undefined ? tests : [...tests, textTest(NAME, text)];
}

async function fewCandidates(view: View, search: Search): Promise<readonly number[] | undefined> {
  const byId = search.where.find(({ field, op }) => field === "id" && (op === "eq" || op === "in"));
  if (byId) {
    const ids = [byId.value].flat().filter((id) => typeof id === "string");
    return (await subjectsWithId(view, texts(distinct(ids)))).map(({ subjectId }) => subjectId);
  }
  for (const test of keyTests(search)) {
    const subjectIds = await subjectsPassing(view, test, FEW + 1);
    if (subjectIds.length <= FEW) return distinct(subjectIds);
  }
  if (search.type === undefined || !search.order) return undefined;
  const ofType = await view.all<{ subjectId: number }>(sql`
    SELECT s.subject AS "subjectId" FROM subjects_by_ref s WHERE ${view.own("s")} AND s.type = ${search.type} LIMIT ${FEW + 1}`);
  return ofType.length <= FEW ? ofType.map(({ subjectId }) => subjectId) : undefined;
}

async function narrow(view: View, search: Search): Promise<readonly number[] | undefined> {
  const { within } = search;
  if (within && within.length <= FEW) return within;
  const few = await fewCandidates(view, search);
  if (!few || !within) return few ?? within;
  const members = new Set(within);
  return few.filter((subjectId) => members.has(subjectId));
}

/** Entities that have the ordering field come first, in its order; the rest follow. */
function passes(view: View, search: Search, within: readonly number[] | undefined): Pass[] {
  const subjects = (also: Sql = NOTHING): Sql =>
    within
      ? sql`${ints(within)} w ${subjectAt(view, "w.value")} ${also} WHERE TRUE`
      : sql`subjects_by_ref s ${also} WHERE ${view.own("s")}`;
  if (!search.order) return [{ from: subjects() }];
  const field = parseField(search.order.field);
  if (!field) return [{ from: subjects(), key: raw("s.id") }];
  if (field.slot === SLOT.lifecycle) {
    // Most entities are active without a claim that says so. Each is paired with every value, and `isMatch` keeps the
    // true pair.
    const values = texts(["active", "archived", "deleted"].map(sortKey));
    return [{ from: subjects(sql`CROSS JOIN ${values} o`), key: raw("o.value") }];
  }
  const claims = within
    ? subjects(lookUp("claims", "o", sql`${onField(view, "o", field)} AND o.subject = s.subject`))
    : sql`claims_by_value o ${subjectAt(view, "o.subject")} WHERE ${onField(view, "o", field)}`;
  const hasValue = hasClaim(view, { field, on: (key) => raw(`${key} > ''`) });
  const wasCleared = hasClaim(view, { field, on: (key) => raw(`${key} = ''`) });
  return [
    {
      from: sql`${claims} AND o.value IS NOT NULL`,
      key: raw("o.sort_key"),
    },
    { from: sql`${subjects()} AND (NOT ${hasValue} OR ${wasCleared})` },
  ];
}

function candidatesAfter(
  view: View,
  search: Search,
  pass: Pass,
  after: SearchKey | undefined,
  limit: number,
): Promise<Match[]> {
  const { type, having, order } = search;
  const descending = order?.direction === "desc";
  const conditions = [...keyTests(search).map((test) => hasClaim(view, test)), hasSlot(view, having ?? SLOT.seen)];
  if (type !== undefined) conditions.push(sql`s.type = ${type}`);

  if (after) {
    const laterRef = type === undefined ? sql`(s.type, s.id) > (${after[1]}, ${after[2]})` : sql`s.id > ${after[2]}`;
    const later = raw(descending ? "<" : ">");
    const { key } = pass;
    conditions.push(
      key ? sql`${key} ${later}= ${after[0]} AND (${key} ${later} ${after[0]} OR ${laterRef})` : laterRef,
    );
  }
  const byKey = pass.key ? sql`${pass.key} ${raw(descending ? "DESC" : "ASC")},` : NOTHING;
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS}, ${pass.key ?? raw("''")} AS key FROM ${pass.from} AND ${join(conditions, " AND ")}
    ORDER BY ${byKey} s.type, s.id LIMIT ${limit}`);
}

function isMatch(candidate: Match, fields: EntityFields, { where, text, order }: Search): boolean {
  if (fields.deleted && !where.some(({ field }) => field === "lifecycle")) return false;
  if (order && order.field !== "id" && sortKey(fields.value(order.field)) !== candidate.key) return false;
  if (text !== undefined && !containsText(fields.value("name"), text)) return false;
  return where.every((test) => satisfies(test.field === "id" ? candidate.id : fields.value(test.field), test));
}

export function searchKey({ key, type, id }: Match): SearchKey {
  return [key, type, id];
}

/** Yields the matching entities after `start`, in chunks. `wanted` sets the size of the first. */
export async function* searchEntities(
  view: View,
  search: Search,
  start: SearchKey | undefined,
  wanted: number,
): AsyncGenerator<Match[]> {
  const paths = ["lifecycle", ...search.where.map(({ field }) => field), search.order?.field ?? "id"];
  const fields = distinct(search.text === undefined ? paths : [...paths, "name"]).flatMap(
    (path) => parseField(path) ?? [],
  );
  let after = start;
  let limit = wanted;
  for (const pass of passes(view, search, await narrow(view, search))) {
    if (pass.key && after?.[0] === "") continue;
    for (;;) {
      const rows = await candidatesAfter(view, search, pass, after, limit);
      const fieldsOf = await readNamedFields(view, distinct(rows.map(({ subjectId }) => subjectId)), fields);
      // Two policies may hold the same value for one subject.
      const unique = rows.filter(
        (row, index) => row.subjectId !== rows[index - 1]?.subjectId || row.key !== rows[index - 1]?.key,
      );
      yield unique.filter((row) => isMatch(row, fieldsOf(row.subjectId), search));
      const last = rows[limit - 1];
      if (!last) break;
      after = searchKey(last);
      limit = Math.min(limit * 2, LARGEST_CHUNK);
    }
    after = undefined;
  }
}
