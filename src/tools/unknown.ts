import type { View } from "../access/view.js";
import { VALUES_SHOWN } from "../projections/read/vocabulary.js";
import { compareText, distinct } from "../util/collections.js";
import { quote } from "../util/errors.js";
import { termsInUse } from "./terms.js";

const SUGGESTIONS = 5;
/** A note is repeated on every page, so it suggests nothing longer than this. */
const LONGEST_SUGGESTION = 60;

function isShort(text: string): boolean {
  return text.length <= LONGEST_SUGGESTION;
}

/** Gives the pairs of neighbouring letters, which a slip, another ending or another order of words leaves mostly alike. */
function letterPairs(name: string): Set<string> {
  const text = ` ${name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ")} `;
  return new Set(Array.from({ length: text.length - 1 }, (_, index) => text.slice(index, index + 2)));
}

function likeness(a: string, b: string): number {
  const [left, right] = [letterPairs(a), letterPairs(b)];
  return [...left].filter((pair) => right.has(pair)).length / (left.size + right.size);
}

/** Picks the few candidates that are most like a name, the likest first. A prefix such as `attributes.` counts little. */
export function nearest(name: string, candidates: Iterable<string>): string[] {
  const ending = (text: string): string => text.slice(text.lastIndexOf(".") + 1);
  return distinct(candidates)
    .filter(isShort)
    .map((text) => ({ text, score: 3 * likeness(ending(name), ending(text)) + likeness(name, text) }))
    .sort((a, b) => b.score - a.score || compareText(a.text, b.text))
    .slice(0, SUGGESTIONS)
    .map(({ text }) => text);
}

/** Gives the sentence that ends a note, with a space before it, or nothing if nothing is in use. */
export function suggestion(name: string, inUse: Iterable<string>): string {
  const others = nearest(name, inUse);
  return others.length > 0 ? ` Nearest in use: ${others.join(", ")}.` : "";
}

/** Says that nothing has the `what` of this name, and lists the nearest of those `inUse`. */
export function unknownNote(what: string, name: string, inUse: Iterable<string>): string {
  return `Nothing that you may see has the ${what} ${quote(name)}.${suggestion(name, inUse)}`;
}

/** Says that nothing, or nothing of a type, has this value of a field. It lists those `inUse`: all if few, or the nearest. */
export function unknownValueNote(field: string, value: unknown, inUse: readonly unknown[], type?: string): string {
  const asText = (one: unknown): string => (typeof one === "string" ? one : JSON.stringify(one));
  const wanted = [value].flat().map(asText).join(", ");
  const others = distinct(inUse.flatMap((one) => (one === undefined ? [] : asText(one))));
  const areFew = others.length > 0 && others.length <= VALUES_SHOWN && others.every(isShort);
  const advice = areFew ? ` In use: ${others.sort(compareText).join(", ")}.` : suggestion(wanted, others);
  const nothing = type === undefined ? "Nothing" : `Nothing of the type ${quote(type)}`;
  return `${nothing} that you may see has ${quote(wanted)} as ${quote(field)}.${advice}`;
}

/**
 * Gives a note if nothing that the reader may see has this name, so that an empty answer is not taken for "none". It
 * reads the whole vocabulary, so call it only for an empty answer. A field may be named with or without its prefix.
 */
export async function noteIfUnknown(
  view: View,
  kind: "field" | "metric" | "event" | "type",
  name: string,
): Promise<string | undefined> {
  const terms = (await termsInUse(view)).filter((term) => term.kind === kind);
  if (terms.some((term) => term.name === name || term.claim?.name === name)) return undefined;
  return unknownNote(
    kind,
    name,
    terms.map((term) => term.name),
  );
}
