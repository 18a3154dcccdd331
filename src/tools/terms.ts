import type { View } from "../access/view.js";
import { measuresOf } from "../measures/definitions.js";
import { type About, readVocabulary, type Term } from "../projections/read/vocabulary.js";

/** Lists the vocabulary that sources use, and the metrics that measures derive from it. */
export async function termsInUse(view: View, subjects: About = {}): Promise<Term[]> {
  const terms = await readVocabulary(view, subjects);
  const derived = measuresOf(view).filter((measure) => {
    const { slot, names } = measure.triggers;
    const isSent = terms.some(({ kind, name }) => kind === "metric" && name === measure.metric);
    return !isSent && terms.some(({ claim }) => claim?.slot === slot && names.includes(claim.name));
  });
  return [...terms, ...derived.map(({ metric }): Term => ({ kind: "metric", name: metric }))];
}
