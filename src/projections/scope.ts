import type { View } from "../access/view.js";
import { RELATION } from "../protocol/vocabulary.js";
import { edgesOf } from "./relations.js";

const ROLL_UP: readonly string[] = [RELATION.ownedBy, RELATION.belongsTo, RELATION.sameAs];

export function rollsUp(relation: string): boolean {
  return ROLL_UP.includes(relation);
}

/** The edge over which a walk first came to a subject, and the position of the fact behind it. */
export interface Link {
  parent: number;
  pos: number;
}

/** The subjects that a walk found. Its roots have no link. */
export type Reached = Map<number, Link | undefined>;

/** Walks ownership as it stands today, over edges that the reader may see. `same_as` joins both ways. */
export async function reach(view: View, roots: Iterable<number>, direction: "up" | "down"): Promise<Reached> {
  const reached: Reached = new Map(Array.from(roots, (root) => [root, undefined]));
  const [outgoing, incoming] = direction === "up" ? [ROLL_UP, [RELATION.sameAs]] : [[RELATION.sameAs], ROLL_UP];
  for (let frontier = [...reached.keys()]; frontier.length > 0; ) {
    const [leaving, arriving] = await Promise.all([
      edgesOf(view, frontier, "outgoing", outgoing),
      edgesOf(view, frontier, "incoming", incoming),
    ]);
    const steps = [
      ...leaving.map(({ subject, item, pos }) => ({ found: item, parent: subject, pos })),
      ...arriving.map(({ subject, item, pos }) => ({ found: subject, parent: item, pos })),
    ];
    frontier = steps
      .filter((step) => !reached.has(step.found) && reached.set(step.found, step))
      .map(({ found }) => found);
  }
  return reached;
}

/** The links from a subject back to the walk's root. */
export function pathOf(reached: Reached, subject: number): Link[] {
  const path: Link[] = [];
  for (let link = reached.get(subject); link; link = reached.get(link.parent)) path.push(link);
  return path;
}

/** The subject and all that reaches it. */
export async function scopeMembers(view: View, root: number): Promise<number[]> {
  return [...(await reach(view, [root], "down")).keys()];
}
