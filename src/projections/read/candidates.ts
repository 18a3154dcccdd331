import type { View } from "../../access/view.js";
import { exists, ints, isIn, lookUp, NOTHING, raw, type Sql, sql, texts } from "../../db/sql.js";
import { distinct } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import type { Slot } from "../claim.js";
import { SLOT, SORT_KEY_TEXT_LENGTH, sortKey } from "../claim.js";
import type { Field } from "./entities.js";
import { type Predicate, satisfies } from "./predicate.js";
import { subjectAt } from "./subjects.js";

/**
 * A test on sort keys that some readable claim of every matching entity passes. SQL narrows a search with these;
 * the winning claims then decide, since a claim that passes may have lost to another source's.
 */
export interface KeyTest {
  field: Field;
  on(key: string): Sql;
  /** These are all the keys that pass, where they can be listed. */
  keys?: readonly string[];
}

export function valueTest(field: Field, values: readonly unknown[]): KeyTest {
  const keys = distinct(values.map(sortKey));
  return { field, keys, on: (key) => isIn(key, texts(keys)) };
}

export function keyTestFor(field: Field, predicate: Predicate): KeyTest | undefined {
  // The predicate also matches entities that have no claim on the field, so claims cannot narrow the search.
  if (satisfies(field.slot === SLOT.lifecycle ? "active" : undefined, predicate)) return undefined;
  const { op, value } = predicate;
  if (op === "eq" || op === "in") return valueTest(field, op === "in" ? (value as unknown[]) : [value]);
  const bound = sortKey(value);
  const type = bound.slice(0, 1);
  const nextType = String.fromCharCode(type.charCodeAt(0) + 1);
  const on = (column: string): Sql => {
    const key = raw(column);
    if (op === "gt" || op === "gte") return sql`${key} >= ${bound} AND ${key} < ${nextType}`;
    if (op === "lt" || op === "lte") return sql`${key} >= ${type} AND ${key} <= ${bound}`;
    return sql`${key} > ''`;
  };
  return { field, on };
}

/** Builds a test that passes every value containing `text` in any case. It may pass others too. */
export function textTest(field: Field, text: string): KeyTest {
  // The databases fold the case of ASCII alone, so any other letter that has a case matches anything here.
  const characters = Array.from(text.slice(0, SORT_KEY_TEXT_LENGTH).toWellFormed(), (character) => {
    const isPlain = /[ -~]/.test(character)
      ? !"%_\\".includes(character)
      : character.toLowerCase() === character.toUpperCase();
    return isPlain ? character.toLowerCase() : "_";
  });
  const pattern = `%${characters.join("")}%`;
  // A key that was cut may have lost the part that matches, so long keys always pass. The bound is halved because SQL
  // counts characters, and a character may take two UTF-16 units.
  return {
    field,
    on: (key) =>
      sql`(${(dialect) => dialect.folded(raw(key))} LIKE ${pattern} OR length(${raw(key)}) >= ${SORT_KEY_TEXT_LENGTH / 2})`,
  };
}

export function onField(view: View, alias: string, { slot, name }: Field): Sql {
  return sql`${view.sees(alias)} AND ${raw(alias)}.slot = ${slot} AND ${raw(alias)}.name = ${name}`;
}

/** Tests whether the subject aliased `s` has a readable claim that passes. */
export function hasClaim(view: View, { field, on }: KeyTest): Sql {
  return exists("claims", "k", sql`${onField(view, "k", field)} AND k.subject = s.subject AND ${on("k.sort_key")}`);
}

/** Finds, through the index on values, the subjects that have a claim which passes. */
export async function subjectsPassing(view: View, { field, on, keys }: KeyTest, limit?: number): Promise<number[]> {
  const claims = onField(view, "c", field);
  const from = keys
    ? sql`${texts(keys)} w ${lookUp("claims_by_value", "c", sql`${claims} AND c.sort_key = w.value`)}`
    : sql`claims_by_value c WHERE ${claims} AND ${on("c.sort_key")}`;
  const rows = await view.all<{ subjectId: number }>(sql`
    SELECT c.subject AS "subjectId" FROM ${from} ${limit === undefined ? NOTHING : sql`LIMIT ${limit}`}`);
  return rows.map(({ subjectId }) => subjectId);
}

/** Finds the subjects that have had any of these events or state fields, among `within` if it is given. */
export async function subjectsWithClaims(
  view: View,
  within: readonly number[] | undefined,
  { slot, names }: { slot: Slot; names: readonly string[] },
  exceptTypes: readonly string[] = [],
): Promise<number[]> {
  const inSlot = sql`${view.sees("c")} AND c.slot = ${slot}`;
  const query = within
    ? sql`SELECT w.value AS "subjectId" FROM ${ints(within)} w WHERE ${exists("claims", "c", sql`${inSlot} AND c.subject = w.value AND ${isIn("c.name", texts(names))}`)}`
    : sql`SELECT DISTINCT c.subject AS "subjectId" FROM ${texts(names)} w ${lookUp("claims_by_value", "c", sql`${inSlot} AND c.name = w.value`)}`;
  const typed = sql`SELECT f."subjectId" FROM (${query}) f ${subjectAt(view, 'f."subjectId"')} WHERE NOT (${isIn("s.type", texts(exceptTypes))})`;
  return (await view.all<{ subjectId: number }>(exceptTypes.length > 0 ? typed : query)).map(
    ({ subjectId }) => subjectId,
  );
}

/** Selects the `subjectId` of each subject that has a fact at or after `time`, once for each of its policies. */
export function heardOfSince(view: View, time: Micros): Sql {
  return sql`SELECT c.subject AS "subjectId" FROM claims_by_value c
    WHERE ${onField(view, "c", { slot: SLOT.seen, name: "" })} AND c.sort_key >= ${sortKey(time)}`;
}
