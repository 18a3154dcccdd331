import type { View } from "../../access/view.js";
import type { Clause, MeantEntities } from "../../projections/read/clause.js";
import {
  holdsInstant,
  holdsRefs,
  holdsWrittenTime,
  parseQueryField,
  type QueryField,
} from "../../projections/read/field-reader.js";
import { spellingsOf, subjectsMeant } from "../../projections/read/lookup.js";
import type { Predicate } from "../../projections/read/predicate.js";
import type { Search } from "../../projections/read/search.js";
import { instantIn } from "../../projections/read/time-keys.js";
import { readFieldPaths, typesCalled } from "../../projections/read/vocabulary.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Pack } from "../../protocol/pack.js";
import { distinct } from "../../util/collections.js";
import { quote } from "../../util/errors.js";
import type { Micros } from "../../util/time.js";
import { nearest } from "../unknown.js";
import { checkOperand, isOrdering, operandsOf, type Question, refuse, withInstants } from "./question.js";

/** A field, with the name by which the question calls it. */
export interface NamedField {
  name: string;
  field: QueryField;
}

/** A question about entities, with every name in it resolved. */
export interface EntityQuestion extends Search {
  where: readonly (Clause & NamedField)[];
  order?: (Search["order"] & NamedField) | undefined;
  /** These are the fields to group by, or else those that a row holds. */
  shown: readonly NamedField[];
}

const PLAIN_FIELDS = ["type", "id", "name", "lifecycle", "updated_at"];

export function shortFieldsOf({ relatedFields, stateFields }: Pack): string[] {
  return [...Object.keys(relatedFields), ...Object.keys(stateFields)];
}

/** The paths of the attributes and states in use, with those of the states that the runtime works out. */
export async function fieldPathsOf(view: View): Promise<string[]> {
  const derived = view.pack.states.flatMap(({ field, isHidden }) => (isHidden ? [] : `state.${field}`));
  return distinct([...(await readFieldPaths(view)), ...derived]);
}

/** Whether a name is a path with some of its prefixes left out, as `status` and `state.status` are of `state.ci.status`. */
function abbreviates(name: string, path: string): boolean {
  const isState = name.startsWith("state.") && path.startsWith("state.");
  return `.${path}`.endsWith(`.${isState ? name.slice("state.".length) : name}`);
}

class FieldNames {
  private paths: Promise<string[]> | undefined;

  constructor(private readonly view: View) {}

  async resolve(name: string, argument: PropertyKey[]): Promise<NamedField> {
    const { pack } = this.view;
    const exact = parseQueryField(pack, name === "key" ? "attributes.key" : name);
    if (exact && !/^state\.[^.]+$/.test(name)) return { name, field: exact };
    this.paths ??= fieldPathsOf(this.view);
    const paths = await this.paths;
    const inUse = paths.includes(name) ? [name] : paths.filter((path) => abbreviates(name, path));
    const alike = inUse.length > 0 ? inUse : pack.usualFields.filter((path) => abbreviates(name, path));
    if (alike.length > 1)
      refuse(argument, `cannot be ${quote(name)}, which is ambiguous; use ${alike.slice(0, 5).join(" or ")}`);
    const field = parseQueryField(pack, alike[0] ?? (name === "title" ? "name" : name));
    if (field) return { name, field };
    const others = nearest(name, [...PLAIN_FIELDS, ...shortFieldsOf(pack), ...paths]).join(", ");
    return refuse(argument, `cannot be ${quote(name)}, which nothing that you may see has; the nearest are ${others}`);
  }
}

/** A type may be given without its prefix. */
export async function resolveType(view: View, name: string | undefined): Promise<string | undefined> {
  if (name === undefined || name.includes(".")) return name;
  const types = await typesCalled(view, name);
  if (types.includes(name)) return name;
  if (types.length > 1)
    refuse(["type"], `cannot be ${quote(name)}, which is ambiguous; use ${types.slice(0, 5).join(" or ")}`);
  return types[0] ?? name;
}

function entitiesMeant(view: View, field: QueryField, test: Predicate, index: number): Promise<MeantEntities[]> {
  if (isOrdering(test.op)) refuse(["where", index, "op"], `must be eq, neq, in, contains or exists for ${test.field}`);
  const operands = test.op === "contains" ? [test.value].flat() : operandsOf(test);
  const path = ["where", index, "value"];
  if (operands.length > LIMITS.namedEntities) refuse(path, `must name at most ${LIMITS.namedEntities} entities`);
  const texts = operands.map((operand) =>
    typeof operand === "string" || typeof operand === "number"
      ? String(operand)
      : refuse(path, `must be an id, a name or a key for ${test.field}; for several, use "in"`),
  );
  const type = field.kind === "related" && "nearest" in field.related ? field.related.nearest : undefined;
  return Promise.all(
    texts.map(async (text) => ({
      subjects: await subjectsMeant(view, text, type),
      ids: type === undefined ? spellingsOf(text) : [],
    })),
  );
}

/** A field that is named like a time may still hold numbers or other text, and then compares as any other. */
function asksAboutTimes(test: Predicate): boolean {
  const isTime = (operand: unknown): boolean =>
    typeof operand === "string" &&
    (instantIn(operand) !== undefined ||
      /^\d+[a-z]$/.test(operand) ||
      // Only the start of a date can be meant as text here, and any other is refused as a bad time.
      (isOrdering(test.op) && !/^\d{4}(-|$)/.test(operand)));
  return test.op !== "contains" && operandsOf(test).every(isTime);
}

async function resolveClause(
  view: View,
  field: QueryField,
  test: Predicate,
  index: number,
  now: Micros,
): Promise<Clause> {
  checkOperand(test, index);
  const { op, value } = test;
  if (op === "exists") return { field, op, value };
  if (holdsRefs(field)) return { field, op, value, meant: await entitiesMeant(view, field, test, index) };
  const comparesTimes = holdsWrittenTime(field) && asksAboutTimes(test);
  return comparesTimes || holdsInstant(field)
    ? { ...withInstants(test, index, now), field, comparesTimes }
    : { field, op, value };
}

export async function resolveQuestion(view: View, question: Question, now: Micros): Promise<EntityQuestion> {
  const { order_by, group_by, fields, text, scope } = question;
  const names = new FieldNames(view);
  const where: (Clause & NamedField)[] = [];
  for (const [index, test] of question.where.entries()) {
    const { name, field } = await names.resolve(test.field, ["where", index, "field"]);
    where.push({ name, ...(await resolveClause(view, field, test, index, now)) });
  }
  const shown: NamedField[] = [];
  for (const [index, name] of (group_by ?? fields ?? []).entries())
    shown.push(await names.resolve(name, [group_by ? "group_by" : "fields", index]));
  const order = order_by && { ...order_by, ...(await names.resolve(order_by.field, ["order_by", "field"])) };
  return { type: await resolveType(view, question.type), where, text, scope, order, shown };
}
