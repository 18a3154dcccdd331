import type { View } from "../access/view.js";
import { USING } from "../db/indexes.js";
import { NOTHING, raw, type Sql, sql, texts } from "../db/sql.js";
import { SLOT, SORT_KEY_TEXT_LENGTH, sortKey } from "./claim.js";
import type { Field } from "./entities.js";
import { type Predicate, satisfies } from "./predicate.js";

/**
 * A test on sort keys that some readable claim of every matching entity passes. SQL narrows a search with these;
 * the winning claims then decide, since a claim that passes may have lost to another source's.
 */
export interface KeyTest {
  field: Field;
  on(key: Sql): Sql;
}

export function keyTestFor(field: Field, predicate: Predicate): KeyTest | undefined {
  // An entity with no claim on the field matches, so claims cannot narrow.
  if (satisfies(field.slot === SLOT.lifecycle ? "active" : undefined, predicate)) return undefined;
  const { op, value } = predicate;
  const bound = sortKey(value);
  const type = bound.slice(0, 1);
  const nextType = String.fromCharCode(type.charCodeAt(0) + 1);
  const on = (key: Sql): Sql => {
    if (op === "eq") return sql`${key} = ${bound}`;
    if (op === "in") return sql`${key} IN ${texts((value as unknown[]).map(sortKey))}`;
    if (op === "gt" || op === "gte") return sql`${key} >= ${bound} AND ${key} < ${nextType}`;
    if (op === "lt" || op === "lte") return sql`${key} >= ${type} AND ${key} <= ${bound}`;
    return sql`${key} > ''`;
  };
  return { field, on };
}

/** Passes at least every value that contains `text`, whatever the case. */
export function textTest(field: Field, text: string): KeyTest {
  // The databases fold the case of ASCII alone, so any other letter that has a case matches anything here.
  const characters = Array.from(text.slice(0, SORT_KEY_TEXT_LENGTH).toWellFormed(), (character) => {
    const isPlain = /[ -~]/.test(character)
      ? !"%_\\".includes(character)
      : character.toLowerCase() === character.toUpperCase();
    return isPlain ? character.toLowerCase() : "_";
  });
  const pattern = `%${characters.join("")}%`;
  // A cut key may have lost the part that matches. It has at least half the characters, as some take two units.
  return { field, on: (key) => sql`(lower(${key}) LIKE ${pattern} OR length(${key}) >= ${SORT_KEY_TEXT_LENGTH / 2})` };
}

export function onField(view: View, alias: string, { slot, name }: Field): Sql {
  return sql`${view.sees(alias)} AND ${raw(alias)}.slot = ${slot} AND ${raw(alias)}.name = ${name}`;
}

/** The subject `s` has a claim that passes. OFFSET keeps PostgreSQL from turning this into a join. */
export function hasClaim(view: View, { field, on }: KeyTest): Sql {
  return sql`EXISTS (
    SELECT 1 FROM claims k WHERE ${onField(view, "k", field)} AND k.subject = s.subject AND ${on(raw("k.sort_key || ''"))}
    LIMIT 1 OFFSET 0)`;
}

/** The subjects that have a claim which passes, from the index. */
export async function subjectsPassing(view: View, { field, on }: KeyTest, limit?: number): Promise<number[]> {
  const rows = await view.all<{ subject: number }>(sql`
    SELECT c.subject FROM claims c
    WHERE ${onField(view, "c", field)} AND ${USING.claimsByValue("c")} AND ${on(raw("c.sort_key"))}
    ${limit === undefined ? NOTHING : sql`LIMIT ${limit}`}`);
  return rows.map(({ subject }) => subject);
}
