import type { View } from "../../access/view.js";
import { join, lookUp, NOTHING, raw, type Sql, sql, texts } from "../../db/sql.js";
import { compareText, partition } from "../../util/collections.js";
import { SLOT, sortKey } from "../claim.js";
import { anyValueTest, hasClaim, onField, valueTest } from "./candidates.js";
import { type Clause, holds, type Selection } from "./clause.js";
import { FieldReader, holdsRefs, holdsWrittenTime, type QueryField } from "./field-reader.js";
import { allMatches, fromSubjects, keepMatches } from "./matches.js";
import { conditionsOf, narrow } from "./narrow.js";
import { byRef, SUBJECT_COLUMNS, type Subject, subjectAt } from "./subjects.js";
import { keyDaysLater, keyInUtc, MARGIN_DAYS } from "./time-keys.js";

export interface SearchOrder {
  field: QueryField;
  direction: "asc" | "desc";
}

export interface Search extends Selection {
  order?: SearchOrder | undefined;
}

/** A place in the results: the sort key of the ordering field (empty for none), then the ref. */
export type SearchKey = readonly [key: string, type: string, id: string];

export interface Match extends Subject {
  key: string;
}

const LARGEST_CHUNK = 4000;

/** Where candidates come from, and the key that orders them before their ref. */
interface Pass {
  from: Sql;
  key?: Sql;
}

/** Entities that have the ordering field come first, in its order; the rest follow. */
function passes(view: View, { order }: Search, within: readonly number[] | undefined): Pass[] {
  const subjects = (also?: Sql): Sql => fromSubjects(view, within, also);
  if (order?.field.kind === "ref") return [{ from: subjects(), key: raw(`s.${order.field.part}`) }];
  if (order?.field.kind !== "claimed") return [{ from: subjects() }];
  const field = order.field.claim;
  if (field.slot === SLOT.lifecycle) {
    // Most entities are active without a claim that says so. Each is paired with every value, and `underTrueKey` keeps
    // the true pair.
    const values = texts(["active", "archived", "deleted"].map(sortKey));
    return [{ from: subjects(sql`CROSS JOIN ${values} o`), key: raw("o.value") }];
  }
  const claims = within
    ? subjects(lookUp("claims", "o", sql`${onField(view, "o", field)} AND o.subject = s.subject`))
    : sql`claims_by_value o ${subjectAt(view, "o.subject")} WHERE ${onField(view, "o", field)}`;
  const hasValue = hasClaim(view, anyValueTest(field));
  const wasCleared = hasClaim(view, valueTest(field, [undefined]));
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
  const { type, order } = search;
  const descending = order?.direction === "desc";
  const conditions = [conditionsOf(view, search)];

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

/** The index has a subject under the key of each claim, and only the winner's counts. */
async function underTrueKey(reader: FieldReader, { order }: Search, rows: Match[]): Promise<Match[]> {
  if (order?.field.kind !== "claimed") return rows;
  const read = await reader.values(order.field, rows);
  // Two policies may hold the same value for one subject.
  return rows.filter(
    (row, index) =>
      sortKey(read(row)) === row.key &&
      (row.subjectId !== rows[index - 1]?.subjectId || row.key !== rows[index - 1]?.key),
  );
}

export function searchKey({ key, type, id }: Match): SearchKey {
  return [key, type, id];
}

async function* inIndexOrder(
  reader: FieldReader,
  search: Search,
  start: SearchKey | undefined,
  wanted: number,
): AsyncGenerator<Match[]> {
  const { view } = reader;
  let after = start;
  let limit = wanted;
  for (const pass of passes(view, search, await narrow(view, search, search.order ? "sorted page" : "page"))) {
    if (pass.key && after?.[0] === "") continue;
    for (;;) {
      const rows = await candidatesAfter(view, search, pass, after, limit);
      yield await keepMatches(reader, search, await underTrueKey(reader, search, rows));
      const last = rows[limit - 1];
      if (!last) break;
      after = searchKey(last);
      limit = Math.min(limit * 2, LARGEST_CHUNK);
    }
    after = undefined;
  }
}

function compareSortKeys({ direction }: SearchOrder, a: string, b: string): number {
  return Number(a === "") - Number(b === "") || compareText(a, b) * (direction === "asc" ? 1 : -1);
}

function sortedAfter(order: SearchOrder, matches: readonly Match[], start: SearchKey | undefined): Match[] {
  const compare = (a: Omit<Match, "subjectId">, b: Omit<Match, "subjectId">): number =>
    compareSortKeys(order, a.key, b.key) || byRef(a, b);
  return matches
    .filter((match) => !start || compare(match, { key: start[0], type: start[1], id: start[2] }) > 0)
    .sort(compare);
}

/** Reads the index from a margin before `start`, and holds each match back until none that sorts before it can follow. */
async function* inTimeOrder(
  reader: FieldReader,
  search: Search & { order: SearchOrder },
  start: SearchKey | undefined,
  wanted: number,
): AsyncGenerator<Match[]> {
  const { order } = search;
  const marginBefore = (key: string): string =>
    keyDaysLater(key, order.direction === "asc" ? -MARGIN_DAYS : MARGIN_DAYS);
  const early: SearchKey | undefined = start?.[0] ? [marginBefore(start[0]), "", ""] : start;
  let held: Match[] = [];
  for await (const chunk of inIndexOrder(reader, search, early, wanted)) {
    const reached = chunk.at(-1)?.key;
    if (reached === undefined) continue;
    const inUtc = chunk.map((match) => ({ ...match, key: keyInUtc(match.key) }));
    const settled = marginBefore(reached);
    const [ready, rest] = partition(
      sortedAfter(order, [...held, ...inUtc], start),
      ({ key }) => compareSortKeys(order, key, settled) <= 0,
    );
    held = rest;
    yield ready;
  }
  yield held;
}

/** Whether only entities that have a part of a derived state pass a clause. The list of who is waited on may be empty. */
function requiresValueOf(clause: Clause, field: QueryField): boolean {
  if (field.kind !== "derived" || field.part === "waitingOn") return false;
  return clause.field.kind === "derived" && clause.field.state === field.state && !holds(clause, undefined);
}

/** No index has a field that is worked out, so all the matches that have it are sorted here. The others follow. */
async function* inWorkedOutOrder(
  reader: FieldReader,
  { order, ...selection }: Search & { order: SearchOrder },
  start: SearchKey | undefined,
  wanted: number,
): AsyncGenerator<Match[]> {
  const { field } = order;
  const havingIt = (value: boolean): Selection => ({
    ...selection,
    where: [...selection.where, { field, op: "exists", value }],
  });
  const isPastThem = start?.[0] === "";
  if (!isPastThem) {
    const matches: Match[] = [];
    for await (const chunk of allMatches(reader, havingIt(true))) {
      const read = await (holdsRefs(field) ? reader.shown(field, chunk) : reader.values(field, chunk));
      matches.push(...chunk.map((subject) => ({ ...subject, key: sortKey([read(subject)].flat()[0]) })));
    }
    yield sortedAfter(order, matches, start);
  }
  if (!selection.where.some((clause) => requiresValueOf(clause, field)))
    yield* inIndexOrder(reader, havingIt(false), isPastThem ? start : undefined, wanted);
}

/** Yields the matching entities after `start`, in chunks. `wanted` sets the size of the first. */
export function searchEntities(
  view: View,
  search: Search,
  start: SearchKey | undefined,
  wanted: number,
  reader = new FieldReader(view),
): AsyncGenerator<Match[]> {
  const { order } = search;
  if (order && holdsWrittenTime(order.field)) return inTimeOrder(reader, { ...search, order }, start, wanted);
  if (order?.field.kind === "derived" || order?.field.kind === "related")
    return inWorkedOutOrder(reader, { ...search, order }, start, wanted);
  return inIndexOrder(reader, search, start, wanted);
}
