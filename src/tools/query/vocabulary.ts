import { readVocabulary, type Term, valuesInUse } from "../../projections/vocabulary.js";
import type { Key } from "../../protocol/order.js";
import type { Section } from "../page.js";
import type { ToolContext } from "../tool.js";
import { checked, type Question, RowFields } from "./question.js";

const FIELDS = new RowFields<Term>({ kind: (term) => term.kind, name: (term) => term.name }, "name");

/** Attributes are the most numerous, so fields come last. */
const KIND_ORDER: readonly Term["kind"][] = ["type", "relation", "metric", "event", "field"];

export async function queryVocabulary(
  { view, page, now }: ToolContext,
  asked: Question,
  after: Key | undefined,
): Promise<Omit<Section, "path">> {
  const question = checked(asked, FIELDS, now);
  const terms = FIELDS.filter(await readVocabulary(view, question), question);
  const naturalKey = ({ kind, name }: Term): Key => [
    KIND_ORDER.indexOf(kind),
    Number(name.startsWith("attributes.")),
    name,
  ];
  const slice = page.slice(terms, (term) => FIELDS.keyOf(term, question, naturalKey(term)), after);
  const values = await Promise.all(slice.items.map((term) => valuesInUse(view, term, question)));
  return slice.show(({ kind, name }, index) => ({
    kind,
    name,
    [kind === "metric" ? "units" : "values"]: values[index],
  }));
}
