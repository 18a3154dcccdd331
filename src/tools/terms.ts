import type { View } from "../access/view.js";
import { measuresOf } from "../measures/definitions.js";
import { type About, readTypes, readVocabulary, type Term } from "../projections/read/vocabulary.js";

/** The pack's derived states and short fields, where what they are worked out from is in use. */
async function workedOutFields(view: View, terms: readonly Term[]): Promise<Term[]> {
  const { states, stateFields, relatedFields, hierarchy } = view.pack;
  const typesAbove = Object.values(relatedFields).flatMap((field) => ("nearest" in field ? field.nearest : []));
  const inUseAbove = (await Promise.all(typesAbove.map((type) => readTypes(view, { type })))).flat();
  const usesAny = (kind: Term["kind"], names: readonly string[]): boolean =>
    terms.some((term) => term.kind === kind && names.includes(term.name));
  const derived = states
    .filter(({ isHidden, story }) => !isHidden && usesAny("event", story.begins))
    .flatMap(({ field, values }): Term[] => [
      { kind: "field", name: `state.${field}`, values },
      ...Object.entries(stateFields)
        .filter(([, { state }]) => state === field)
        .map(([name, { part }]): Term => ({ kind: "field", name, values: part === "value" ? values : undefined })),
    ]);
  const related = Object.entries(relatedFields).filter(([, field]) =>
    "nearest" in field
      ? usesAny("relation", hierarchy.parentRelations) && inUseAbove.includes(field.nearest)
      : usesAny("relation", [field.relation]) || usesAny("event", field.orActorOf),
  );
  return [...derived, ...related.map(([name]): Term => ({ kind: "field", name }))].filter(
    ({ name }) => !usesAny("field", [name]),
  );
}

/** Lists the vocabulary that sources use, and the fields and metrics that the runtime derives from it. */
export async function termsInUse(view: View, subjects: About = {}): Promise<Term[]> {
  const terms = await readVocabulary(view, subjects);
  const derived = measuresOf(view).filter((measure) => {
    const { slot, names } = measure.triggers;
    const isSent = terms.some(({ kind, name }) => kind === "metric" && name === measure.metric);
    return !isSent && terms.some(({ claim }) => claim?.slot === slot && names.includes(claim.name));
  });
  return [
    ...terms,
    ...(await workedOutFields(view, terms)),
    ...derived.map(({ metric }): Term => ({ kind: "metric", name: metric })),
  ];
}
