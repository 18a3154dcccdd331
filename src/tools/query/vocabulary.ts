import { findMeasure } from "../../measures/definitions.js";
import { type Term, valuesInUse } from "../../projections/read/vocabulary.js";
import type { QueryAnswer, VocabularyItem } from "../../protocol/answers/query.js";
import type { Key } from "../../util/collections.js";
import type { SectionContent } from "../page.js";
import { termsInUse } from "../terms.js";
import type { ToolContext } from "../tool.js";
import { checked, type Question, RowFields } from "./question.js";

const FIELDS = new RowFields<Term>({ kind: (term) => term.kind, name: (term) => term.name }, "name");

/** Attributes are the most numerous, so fields come last. */
const KIND_ORDER: readonly Term["kind"][] = ["type", "relation", "metric", "event", "field"];

export async function queryVocabulary(
  { view, page, now }: ToolContext<QueryAnswer>,
  asked: Question,
  after: Key | undefined,
): Promise<SectionContent<VocabularyItem>> {
  const question = checked(asked, FIELDS, now);
  const terms = FIELDS.filter(await termsInUse(view, question), question);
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
