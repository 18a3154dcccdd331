import type { View } from "../../access/view.js";
import { ints, isIn, NOTHING, raw, type Sql, sql } from "../../db/sql.js";
import { SLOT, type Slot, SORT_KEY_TEXT_LENGTH } from "../claim.js";
import { onField } from "./candidates.js";
import type { Field } from "./entities.js";
import { fieldPath } from "./entities.js";
import { allTypes, distinctValues, isListed, subjectAt } from "./subjects.js";

export interface Term {
  kind: "type" | "field" | "event" | "metric" | "relation";
  name: string;
  claim?: { slot: Slot; name: string };
  /** The values of a field that the runtime works out. */
  values?: readonly string[] | undefined;
}

/** Limits the vocabulary to what is said about some subjects. */
export interface About {
  type?: string | undefined;
  within?: readonly number[] | undefined;
}

const KINDS: readonly [Slot, Term["kind"]][] = [
  [SLOT.attribute, "field"],
  [SLOT.state, "field"],
  [SLOT.event, "event"],
  [SLOT.series, "metric"],
  [SLOT.relation, "relation"],
];

export const VALUES_SHOWN = 12;

function about({ type, within }: About): Sql {
  return sql`${type === undefined ? NOTHING : sql`AND s.type = ${type}`}
    ${within ? sql`AND ${isIn("s.subject", ints(within))}` : NOTHING}`;
}

function claimsIn(view: View, slot: Slot, subjects: About): Sql {
  return sql`FROM claims_by_value c ${subjectAt(view, "c.subject")}
    WHERE ${view.sees("c")} AND c.slot = ${slot} AND c.sort_key <> '' ${about(subjects)}`;
}

async function values(view: View, query: Sql, limit: Sql = NOTHING): Promise<string[]> {
  return (await view.all<{ value: string }>(sql`SELECT value FROM ${query} v ${limit}`)).map(({ value }) => value);
}

/** Lists the types in use, as far as this reader may see. */
export function readTypes(view: View, subjects: About = {}): Promise<string[]> {
  const listed = sql`FROM subjects_by_ref s WHERE ${view.own("s")} ${about(subjects)} AND ${isListed(view)}`;
  return values(view, distinctValues(raw("s.type"), listed));
}

/** Lists the types in use that are `name`, or end in it after a dot. */
export async function typesCalled(view: View, name: string): Promise<string[]> {
  const alike = (await values(view, allTypes(view))).filter((type) => `.${type}`.endsWith(`.${name}`));
  return (await Promise.all(alike.map((type) => readTypes(view, { type })))).flat();
}

async function readTerms(view: View, kinds: typeof KINDS, subjects: About): Promise<Term[]> {
  const terms = kinds.map(async ([slot, kind]) => {
    const names = await values(view, distinctValues(raw("c.name"), claimsIn(view, slot, subjects)));
    return names.map(
      (name): Term => ({ kind, name: kind === "field" ? fieldPath({ slot, name }) : name, claim: { slot, name } }),
    );
  });
  return (await Promise.all(terms)).flat();
}

/** Lists the paths of the attributes and states in use. */
export async function readFieldPaths(view: View): Promise<string[]> {
  const kinds = KINDS.filter(([, kind]) => kind === "field");
  return (await readTerms(view, kinds, {})).map(({ name }) => name);
}

/** Lists the types, fields, events, metrics and relations in use, as far as this reader may see. */
export async function readVocabulary(view: View, subjects: About): Promise<Term[]> {
  const [types, others] = await Promise.all([readTypes(view, subjects), readTerms(view, KINDS, subjects)]);
  return [...types.map((name): Term => ({ kind: "type", name })), ...others];
}

/** Reads up to `limit` of the different values that sources claim for a field. */
export async function claimedValues(view: View, field: Field, limit: number): Promise<unknown[]> {
  const claims = sql`FROM claims_by_value c WHERE ${onField(view, "c", field)}`;
  const rows = await view.all<{ value: string }>(sql`
    SELECT (SELECT c.value ${claims} AND c.sort_key = v.value LIMIT 1) AS value
    FROM ${distinctValues(raw("c.sort_key"), claims)} v LIMIT ${limit}`);
  return rows.map(({ value }) => JSON.parse(value));
}

/** A state's values or a metric's units, when they are few and short, so that an agent need not guess them. */
export async function valuesInUse(view: View, { claim }: Term, subjects: About): Promise<string[] | undefined> {
  if (claim?.slot !== SLOT.state && claim?.slot !== SLOT.series) return undefined;
  const fromWhere = sql`${claimsIn(view, claim.slot, subjects)} AND c.name = ${claim.name}`;
  const keys = await values(view, distinctValues(raw("c.sort_key"), fromWhere), sql`LIMIT ${VALUES_SHOWN + 1}`);
  const areShortTexts = keys.every((key) => key.startsWith("s") && key.length < SORT_KEY_TEXT_LENGTH);
  return areShortTexts && keys.length <= VALUES_SHOWN ? keys.map((key) => key.slice(1)) : undefined;
}
