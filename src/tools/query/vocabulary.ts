import type { View } from "../../access/view.js";
import { findMeasure } from "../../measures/definitions.js";
import type { About } from "../../projections/read/vocabulary.js";
import { type Term, valuesInUse } from "../../projections/read/vocabulary.js";
import type { QueryAnswer, VocabularyItem } from "../../protocol/answers/query.js";
import type { Key } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import { termsInUse } from "../terms.js";
import type { ToolContext } from "../tool.js";
import { noteOnType } from "./entity-notes.js";
import { resolveType } from "./entity-question.js";
import { membersInScope, type Question, type Resource, RowFields } from "./question.js";

const FIELDS = new RowFields<Term>({ kind: (term) => term.kind, name: (term) => term.name }, "name");

/** Attributes are the most numerous, so fields come last. */
const KIND_ORDER: readonly Term["kind"][] = ["type", "relation", "metric", "event", "field"];

function naturalKey({ kind, name }: Term): Key {
  return [KIND_ORDER.indexOf(kind), Number(name.startsWith("attributes.")), name];
}

async function showTerm(view: View, term: Term, subjects: About): Promise<VocabularyItem> {
  const { kind, name, claim } = term;
  const values = term.values?.slice() ?? (await valuesInUse(view, term, subjects));
  if (kind !== "metric") return { kind, name, values };
  const unit = claim ? undefined : findMeasure(view, name)?.unit;
  return { kind, name, units: unit === undefined ? values : [unit] };
}

export async function vocabulary({ view, page, now }: ToolContext<QueryAnswer>, asked: Question): Promise<Resource> {
  const question = FIELDS.checked(asked, now);
  const subjects: About = { type: await resolveType(view, asked.type), within: await membersInScope(view, asked) };
  const all = await termsInUse(view, subjects);
  const terms = FIELDS.filter(all, question);
  return {
    async list(after) {
      const slice = page.slice(terms, (term) => FIELDS.keyOf(term, question, naturalKey(term)), after);
      const items = await Promise.all(slice.items.map((term) => showTerm(view, term, subjects)));
      return slice.show((_, index) => required(items[index], "a term"));
    },
    count: async (tally) => FIELDS.count(terms, tally),
    note: async (isEmpty) =>
      isEmpty ? ((await noteOnType(view, subjects.type)) ?? FIELDS.noteOnValues(all, question.where)) : undefined,
  };
}
