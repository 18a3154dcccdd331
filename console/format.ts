import type { EntityRef, SourceRef } from "../src/protocol/observation.js";

const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ["year", 365 * 86_400],
  ["month", 30 * 86_400],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

const relative = new Intl.RelativeTimeFormat("en");
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const rounded = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });

export function ago(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit && length ? relative.format(Math.trunc(seconds / length), unit) : "just now";
}

export function dateTime(time: string | number): string {
  return exact.format(new Date(time));
}

export function amount(value: number): string {
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString() : rounded.format(value);
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function quantity(value: number, unit = ""): string {
  return `${amount(value)} ${/^(second|minute|hour|day)$/.test(unit) && value !== 1 ? `${unit}s` : unit}`.trim();
}

/** Turns a name such as `software.review_overdue` into "review overdue". */
export function words(name: string): string {
  return name.replace(/^(software|organization|identity|sensus)\./, "").replace(/[._]/g, " ");
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A description is written for programs too. This gives a person words for its ids, and times in their own zone. */
export function readable(description: string): string {
  return description
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => (Number.isNaN(Date.parse(time)) ? time : dateTime(time)))
    .replace(/\bsoftware\.\w+/g, words)
    .replace(/^[a-z]+ /, sentence);
}

export function valueText(value: unknown): string {
  if (value === null || value === undefined) return "not set";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function sourceText({ system, instance }: SourceRef): string {
  return `${system}/${instance}`;
}

/** Says in one line what an event, a state, a sample or any other fact reports. */
export function factText(data: Record<string, unknown>): string {
  const { type, field, operation, value, metric, unit, relation, target, name, attributes } = data;
  const result = (attributes as { result?: unknown } | undefined)?.result;
  if (typeof type === "string") return sentence(words(type)) + (result ? `: ${valueText(result)}` : "");
  if (typeof field === "string") return `${sentence(words(field))}: ${valueText(operation === "set" ? value : null)}`;
  if (typeof metric === "string") return `${sentence(words(metric))}: ${quantity(Number(value), String(unit))}`;
  if (typeof relation === "string") return `${sentence(words(relation))} ${(target as EntityRef).id}`;
  return typeof name === "string" ? `Named “${name}”` : "Described";
}
