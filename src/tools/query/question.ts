import { sortKey } from "../../projections/claim.js";
import { containsText, type Predicate, satisfies } from "../../projections/read/predicate.js";
import { invalid } from "../../protocol/schema.js";
import type { Key } from "../../util/collections.js";
import { quote } from "../../util/errors.js";
import type { Micros } from "../../util/time.js";
import { readInstant } from "../arguments.js";

/** A question is the arguments of `query`, with the scope resolved to its members. */
export interface Question {
  type?: string | undefined;
  where: readonly Predicate[];
  order_by?: { field: string; direction: "asc" | "desc" } | undefined;
  text?: string | undefined;
  within?: readonly number[] | undefined;
}

/** This says which fields a question about one resource may name. */
export interface Fields {
  has(field: string): boolean;
  /** An error message lists the fields with this text. */
  names: string;
}

function refuse(path: PropertyKey[], message: string): never {
  throw invalid("INVALID_ARGUMENT", [{ path, message }]);
}

/** Checks the fields and operands of a question, and turns its times into instants. */
export function checked(question: Question, fields: Fields, now: Micros): Question {
  const checkField = (field: string, path: PropertyKey[]): void => {
    if (!fields.has(field)) refuse(path, `cannot be ${quote(field)}; use ${fields.names}`);
  };
  if (question.order_by) checkField(question.order_by.field, ["order_by", "field"]);
  const where = question.where.map(({ field, op, value }, index): Predicate => {
    checkField(field, ["where", index, "field"]);
    const path = ["where", index, "value"];
    if (op === "exists") {
      if (value != null && typeof value !== "boolean") refuse(path, "must be true or false, or left out");
      return { field, op, value };
    }
    if (value === undefined) refuse(path, `is required for "${op}"`);
    if (op === "in" && !Array.isArray(value)) refuse(path, 'must be a list for "in"');
    if (/^[gl]t/.test(op) && typeof value !== "number" && typeof value !== "string")
      refuse(path, `must be a number or text for "${op}"`);
    if (!/^([a-z]+_at|since)$/.test(field)) return { field, op, value };
    const instant = (text: unknown): Micros => readInstant(`where.${index}.value`, text, now);
    return { field, op, value: Array.isArray(value) && op === "in" ? value.map(instant) : instant(value) };
  });
  return { ...question, where };
}

/** These are the fields of a resource whose rows are filtered and sorted in memory. */
export class RowFields<Row> implements Fields {
  readonly names: string;

  constructor(
    private readonly getters: Record<string, (row: Row) => unknown>,
    /** The argument `text` searches this field. */
    private readonly searched: string,
  ) {
    this.names = Object.keys(getters).join(", ");
  }

  has(field: string): boolean {
    return Object.hasOwn(this.getters, field);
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
