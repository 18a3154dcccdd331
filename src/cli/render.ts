import stringWidth from "string-width";
import type { Answer } from "../tools/call.js";
import { isObject, type JsonObject } from "../util/json.js";
import { inert, plural } from "./terminal.js";

const INDENT = "  ";
const WIDEST_COLUMN = 72;

function hasOnly(value: JsonObject, ...keys: string[]): boolean {
  return Object.keys(value).length === keys.length && keys.every((key) => typeof value[key] === "string");
}

/** A value on one line. Refs and sources read as people say them. */
function inline(value: unknown): string {
  if (Array.isArray(value)) return value.map(inline).join(", ");
  if (!isObject(value)) return value == null ? "" : inert(String(value));
  if (hasOnly(value, "type", "id")) return inert(`${value.type} ${value.id}`);
  if (hasOnly(value, "system", "instance")) return inert(`${value.system}/${value.instance}`);
  if (typeof value.ref === "string") return inert(value.ref);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return members
    .map(
      ([key, member]) =>
        `${inert(key)}=${isObject(member) || Array.isArray(member) ? `(${inline(member)})` : inline(member)}`,
    )
    .join("  ");
}

type Layout = (item: JsonObject) => JsonObject;

const at = (item: JsonObject, ...path: string[]): unknown =>
  path.reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), item);

function foldedTitle({ type, dormant, most, examples }: JsonObject): string {
  const [example] = (examples ?? []) as JsonObject[];
  const parts = [
    example?.title ? `such as ${example.title}` : type,
    most && `most in ${inline(most)}`,
    dormant && `and ${dormant} untouched for weeks`,
  ];
  return parts.filter(Boolean).join("; ");
}

function signalRow(item: JsonObject): JsonObject {
  const about = (signal: JsonObject): unknown => signal.subject_name ?? at(signal, "subject", "id");
  const { severity, status, signal_id, title, count, owner, examples = [] } = item;
  if (signal_id) return { severity, status, signal: signal_id, subject: about(item), title };
  const subject = owner ? at(item, "owner", "id") : `${inline((examples as JsonObject[]).map(about))}, …`;
  return { severity, status, signal: plural(Number(count), "Signal"), subject, title: foldedTitle(item) };
}

function timelineRow({ occurred_at, source, data }: JsonObject): JsonObject {
  const { type, field, operation, value, ...details } = data as JsonObject;
  const what = type ?? `${field} ${operation === "set" ? `= ${inline(value)}` : "unset"}`;
  return { occurred_at, what, source, details };
}

/** The columns that a person wants of each kind of item. `--json` has the rest. */
function layoutOf(item: JsonObject): Layout {
  if ("severity" in item && !("at" in item)) return signalRow;
  if ("data" in item) return timelineRow;
  if ("lifecycle" in item)
    return ({ type, id, name, state, attributes }) => ({
      type,
      id,
      key: at({ attributes }, "attributes", "key"),
      name,
      state,
    });
  if ("direction" in item) {
    return ({ direction, relation, subject, target, attributes }) => ({
      direction,
      relation,
      entity: direction === "outgoing" ? target : subject,
      attributes,
    });
  }
  if ("ref" in item)
    return ({ type, ref, resolver }) => ({ type, resolver: at({ resolver }, "resolver", "capability"), ref });
  if ("field" in item)
    return ({ evidence, is_unset, ...rest }) => ({ ...rest, ...(is_unset === true && { value: "(unset)" }) });
  return (other) => other;
}

function table(items: readonly JsonObject[]): string[] {
  const rows = items.map((item) => layoutOf(item)(item));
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

function block(object: JsonObject, isTop = false): string[] {
  return Object.entries(object).flatMap(([name, value]) => {
    const key = inert(name);
    const section = (lines: string[]): string[] => [
      ...(isTop ? [""] : []),
      `${key}:`,
      ...lines.map((line) => INDENT + line),
    ];
    if (value === undefined || (isObject(value) && Object.keys(value).length === 0)) return [];
    if (isTop && name === "text") return String(value).split("\n").map(inert);
    if (Array.isArray(value) && value.length === 0) return [`${key}: none`];
    if (Array.isArray(value) && value.every(isObject)) return section(table(value));
    if (isObject(value) && !hasOnly(value, "type", "id") && !hasOnly(value, "system", "instance"))
      return section(block(value));
    return [`${key}: ${value === null ? "null" : inline(value)}`];
  });
}

export function renderTable(items: readonly JsonObject[]): string {
  return `${table(items).join("\n")}\n`;
}

/** Any tool's answer, for a person at a terminal. */
export function renderAnswer({ meta, quiet, ...body }: Answer): string {
  const lines = block(body, true);
  if (quiet !== undefined) {
    lines.unshift(quiet ? "Quiet: nothing needs attention." : "Something needs attention.");
    lines.push("", `watermark: ${meta.watermark}`);
  }
  if (meta.hint) lines.push("", meta.hint);
  if (meta.next_cursor) lines.push("", `There is more: add --cursor ${meta.next_cursor}`);
  return `${lines.join("\n").trimStart()}\n`;
}
