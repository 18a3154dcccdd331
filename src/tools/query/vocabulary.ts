import type { View } from "../../access/view.js";
import { findMeasure, measuresOf } from "../../measures/definitions.js";
import { readVocabulary, type Term, valuesInUse } from "../../projections/read/vocabulary.js";
import type { QueryAnswer, VocabularyItem } from "../../protocol/answers/query.js";
import type { Key } from "../../util/collections.js";
import type { SectionContent } from "../page.js";
import type { ToolContext } from "../tool.js";
import { checked, type Question, RowFields } from "./question.js";

const FIELDS = new RowFields<Term>({ kind: (term) => term.kind, name: (term) => term.name }, "name");

/** Attributes are the most numerous, so fields come last. */
const KIND_ORDER: readonly Term["kind"][] = ["type", "relation", "metric", "event", "field"];

/** Adds the metrics that measures derive from what is in use. */
function withMeasures(view: View, terms: readonly Term[]): Term[] {
  const derived = measuresOf(view).filter((measure) => {
    const { slot, names } = measure.triggers;
    const isSent = terms.some(({ kind, name }) => kind === "metric" && name === measure.metric);
    return !isSent && terms.some(({ claim }) => claim?.slot === slot && names.includes(claim.name));
  });
  return [...terms, ...derived.map(({ metric }): Term => ({ kind: "metric", name: metric }))];
}

export async function queryVocabulary(
  { view, page, now }: ToolContext<QueryAnswer>,
  asked: Question,
  after: Key | undefined,
): Promise<SectionContent<VocabularyItem>> {
  const question = checked(asked, FIELDS, now);
  const terms = FIELDS.filter(withMeasures(view, await readVocabulary(view, question)), question);
  const naturalKey = ({ kind, name }: Term): Key => [
    KIND_ORDER.indexOf(kind),
    Number(name.startsWith("attributes.")),
    name,
  ];
  const slice = page.slice(terms, (term) => FIELDS.keyOf(term, question, naturalKey(term)), after);
  const values = await Promise.all(
    slice.items.map(
      async (term) =>
        (await valuesInUse(view, term, question)) ??
        (term.kind === "metric" && !term.claim ? [findMeasure(view, term.name)?.unit] : undefined),
    ),
  );
  return slice.show(({ kind, name }, index) => ({
    kind,
    name,
    [kind === "metric" ? "units" : "values"]: values[index],
  }));
}
