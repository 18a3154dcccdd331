import type { View } from "../../access/view.js";
import { isAlias, SAME_AS } from "../../protocol/vocabulary.js";
import { edgesOf } from "./relations.js";
import { type Subject, subjectsAt } from "./subjects.js";

/**
 * Gives a subject and then all that are the same as it, such as a moved issue or a person's other account. It does not
 * pass through an alias, since two entities may have borne the same one in turn.
 */
export async function withTwins(view: View, subject: Subject): Promise<[Subject, ...Subject[]]> {
  const found: [Subject, ...Subject[]] = [subject];
  const seen = new Set([subject.subjectId]);
  for (let frontier = [...seen]; frontier.length > 0; ) {
    const edges = await Promise.all([
      edgesOf(view, frontier, "outgoing", [SAME_AS]),
      edgesOf(view, frontier, "incoming", [SAME_AS]),
    ]);
    const ends = edges.flat().flatMap(({ subjectId, item }) => [subjectId, item]);
    const twins = (
      await subjectsAt(
        view,
        ends.filter((id) => !seen.has(id) && seen.add(id)),
      )
    ).filter((one) => !isAlias(one));
    found.push(...twins);
    frontier = twins.map(({ subjectId }) => subjectId);
  }
  return found;
}
