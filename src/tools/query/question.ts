import type { View } from "../../access/view.js";
import { sortKey } from "../../projections/claim.js";
import type { Operator } from "../../projections/read/predicate.js";
import { containsText, type Predicate, satisfies } from "../../projections/read/predicate.js";
import { scopeMembers } from "../../projections/read/scope.js";
import { instantIn } from "../../projections/read/time-keys.js";
import type { QueryAnswer } from "../../protocol/answers/query.js";
import { invalid } from "../../protocol/schema.js";
import type { Key } from "../../util/collections.js";
import { quote } from "../../util/errors.js";
import type { Micros } from "../../util/time.js";
import { clampTime, formatTime } from "../../util/time.js";
import { readInstant } from "../arguments.js";
import type { SectionContent } from "../page.js";
import { unknownValueNote } from "../unknown.js";
import type { GroupCounter } from "./groups.js";

/** A question is the arguments of `query`, with the scope resolved to its subject. */
export interface Question {
  type?: string | undefined;
  where: readonly Predicate[];
  order_by?: { field: string; direction: "asc" | "desc" } | undefined;
  text?: string | undefined;
  scope?: number | undefined;
  fields?: readonly string[] | undefined;
  group_by?: readonly string[] | undefined;
}

/** One of the things that `query` lists, narrowed by a question. */
export interface Resource {
  list(after: Key | undefined): Promise<SectionContent<NonNullable<QueryAnswer["items"]>[number]>>;
  count(tally: GroupCounter): Promise<void>;
  /** Says so if the question names something that nothing has. */
  note(isEmpty: boolean): Promise<string | undefined>;
}

type Comparison = Omit<Predicate, "field">;

export function refuse(path: PropertyKey[], message: string): never {
  throw invalid("INVALID_ARGUMENT", [{ path, message }]);
}

export function isOrdering(op: Operator): boolean {
  return /^[gl]t/.test(op);
}

export function operandsOf({ op, value }: Comparison): unknown[] {
  return op === "in" ? (value as unknown[]) : [value];
}

/** Checks that the operand of the clause at `index` suits its operator. */
export function checkOperand({ op, value }: Comparison, index: number): void {
  const path = ["where", index, "value"];
  if (op === "exists") {
    if (value != null && typeof value !== "boolean") refuse(path, "must be true or false, or left out");
    return;
  }
  if (value === undefined) refuse(path, `is required for "${op}"`);
  if (op === "in" && !Array.isArray(value)) refuse(path, 'must be a list for "in"');
  if (op === "contains" && [value].flat().length === 0)
    refuse(path, 'must not be an empty list; to find what has none, use "exists" with false');
  if (isOrdering(op) && typeof value !== "number" && typeof value !== "string")
    refuse(path, `must be a number or text for "${op}"`);
}

/** Turns the times, dates and spans in the clause at `index` into instants. */
export function withInstants({ op, value }: Comparison, index: number, now: Micros): Comparison {
  if (op === "contains") refuse(["where", index, "op"], 'cannot be "contains" for a time; use gte or lt');
  const instant = (text: unknown): Micros =>
    clampTime(instantIn(text) ?? readInstant(`where.${index}.value`, text, now));
  return { op, value: op === "in" ? (value as unknown[]).map(instant) : instant(value) };
}

export async function membersInScope(view: View, { scope }: Question): Promise<number[] | undefined> {
  return scope === undefined ? undefined : scopeMembers(view, scope);
}

function isTimeField(field: string): boolean {
  return field.endsWith("_at") || field === "since";
}

/** These are the fields of a resource whose rows are filtered and sorted in memory. */
export class RowFields<Row> {
  constructor(
    private readonly getters: Record<string, (row: Row) => unknown>,
    /** The argument `text` searches this field. */
    private readonly searched: string,
    /** These give what an answer shows of a field, where that is not what is compared. */
    private readonly shown: Record<string, (row: Row) => unknown> = {},
  ) {}

  /** Checks the fields and operands of a question, and turns its times into instants. */
  checked(question: Question, now: Micros): Question {
    const checkField = (field: string, path: PropertyKey[]): void => {
      if (!Object.hasOwn(this.getters, field))
        refuse(path, `cannot be ${quote(field)}; use ${Object.keys(this.getters).join(", ")}`);
    };
    if (question.order_by) checkField(question.order_by.field, ["order_by", "field"]);
    for (const [index, field] of question.group_by?.entries() ?? []) checkField(field, ["group_by", index]);
    const where = question.where.map((test, index): Predicate => {
      checkField(test.field, ["where", index, "field"]);
      checkOperand(test, index);
      return isTimeField(test.field) && test.op !== "exists" ? { ...test, ...withInstants(test, index, now) } : test;
    });
    return { ...question, where };
  }

  count(rows: readonly Row[], tally: GroupCounter): void {
    const show = (row: Row, field: string): unknown => {
      const value = (this.shown[field] ?? this.getters[field])?.(row);
      return isTimeField(field) && typeof value === "number" ? formatTime(value) : value;
    };
    for (const row of rows) tally.add(tally.fields.map((field) => show(row, field)));
  }

  /** Explains an empty answer, if a clause names a value that none of all the `rows` has. */
  noteOnValues(rows: readonly Row[], where: readonly Predicate[]): string | undefined {
    const valuesOf = (field: string): unknown[] => rows.map((row) => this.getters[field]?.(row));
    const unmet = where.find(
      (test) =>
        (test.op === "eq" || test.op === "in") &&
        !isTimeField(test.field) &&
        !valuesOf(test.field).some((value) => satisfies(value, test)),
    );
    return unmet && unknownValueNote(unmet.field, unmet.value, valuesOf(unmet.field));
  }

  filter(rows: readonly Row[], { where, text }: Question): Row[] {
    return rows.filter(
      (row) =>
        (text === undefined || containsText(this.getters[this.searched]?.(row), text)) &&
        where.every((test) => satisfies(this.getters[test.field]?.(row), test)),
    );
  }

  /** Gives a row's sort key: first the order that was asked for, if any, and then the resource's own. */
  keyOf(row: Row, { order_by }: Question, natural: Key): Key {
    if (!order_by) return natural;
    const value = this.getters[order_by.field]?.(row);
    if (typeof value === "number") return [order_by.direction === "asc" ? value : -value, ...natural];
    return [order_by.direction === "asc" ? sortKey(value) : backwards(sortKey(value)), ...natural];
  }
}

/**
 * Encodes text so that it sorts in the opposite order. The final `~` makes a text sort after the longer ones that start
 * with it.
 */
function backwards(text: string): string {
  return `${Buffer.from(Buffer.from(text).map((byte) => ~byte)).toString("hex")}~`;
}
