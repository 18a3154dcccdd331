import type { View } from "../access/view.js";
import { RELATION } from "../protocol/vocabulary.js";
import { edgesOf } from "./relations.js";

const ROLL_UP = [RELATION.ownedBy, RELATION.belongsTo, RELATION.sameAs];

/** The subject and all that reaches it today over edges that the reader may see. `same_as` joins both ways. */
export async function scopeMembers(view: View, root: number): Promise<number[]> {
  const members = new Set([root]);
  for (let frontier = [root]; frontier.length > 0; ) {
    const [below, twins] = await Promise.all([
      edgesOf(view, frontier, "incoming", ROLL_UP),
      edgesOf(view, frontier, "outgoing", [RELATION.sameAs]),
    ]);
    const reached = [...below.map(({ subject }) => subject), ...twins.map(({ item }) => item)];
    frontier = reached.filter((subject) => !members.has(subject) && members.add(subject));
  }
  return [...members];
}
