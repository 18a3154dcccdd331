import stringWidth from "string-width";
import { isObject, type JsonObject } from "../util/json.js";
import { inert } from "../util/text.js";

// This file lays out plain JSON as lines and tables. What the values mean is the business of render.ts.

const INDENT = "  ";
const WIDEST_COLUMN = 72;

/** Writes a value on one line, with nested lists and objects in brackets. */
export function inline(value: unknown): string {
  if (Array.isArray(value)) return value.map(inline).join(", ");
  if (!isObject(value)) return value == null ? "" : inert(String(value));
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return members
    .map(
      ([key, member]) =>
        `${inert(key)}=${isObject(member) || Array.isArray(member) ? `(${inline(member)})` : inline(member)}`,
    )
    .join("  ");
}

/** A column that is empty in every row is left out. */
function table(rows: readonly JsonObject[]): string[] {
  const keys = [...new Set(rows.flatMap(Object.keys))].filter((key) => rows.some((row) => inline(row[key]) !== ""));
  const cells = [
    keys.map((key) => inert(key).toUpperCase()),
    ...rows.map((row) => keys.map((key) => inline(row[key]))),
  ];
  const widths = keys.map((_, column) =>
    Math.min(Math.max(...cells.map((row) => stringWidth(row[column] ?? ""))), WIDEST_COLUMN),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell + " ".repeat(Math.max((widths[column] ?? 0) - stringWidth(cell), 0)))
      .join("  ")
      .trimEnd(),
  );
}

/** Writes an object with a line for each field. A nested object is indented, and a list of objects becomes a table. */
export function block(object: JsonObject, isTop = false): string[] {
  return Object.entries(object).flatMap(([name, value]) => {
    const key = inert(name);
    const section = (lines: string[]): string[] => [
      ...(isTop ? [""] : []),
      `${key}:`,
      ...lines.map((line) => INDENT + line),
    ];
    if (value === undefined || (isObject(value) && Object.keys(value).length === 0)) return [];
    if (Array.isArray(value) && value.length === 0) return [`${key}: none`];
    if (Array.isArray(value) && value.every(isObject)) return section(table(value));
    if (isObject(value)) return section(block(value));
    return [`${key}: ${value === null ? "null" : inline(value)}`];
  });
}

export function renderTable(rows: readonly JsonObject[]): string {
  return `${table(rows).join("\n")}\n`;
}
