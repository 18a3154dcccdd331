import type { View } from "../../access/view.js";
import { factsAt } from "../../log/facts.js";
import { SAME_AS } from "../../protocol/vocabulary.js";
import { remembered } from "../../util/collections.js";
import type { Claim } from "../claim.js";
import { SLOT } from "../claim.js";
import { foldFact } from "../write/fold.js";
import { newestPositions, TODAY } from "./history.js";
import type { Direction } from "./relations.js";
import { relationClaims, standingEdges } from "./relations.js";
import { closure, rollUpRelations } from "./scope.js";

/** The relation claims that touched these subjects when the log ended at `pos`. */
async function claimsAsOf(
  view: View,
  subjectIds: readonly number[],
  direction: Direction,
  relations: readonly string[],
  pos: number,
): Promise<Claim[]> {
  const today = await relationClaims(view, subjectIds, direction, relations);
  const replaced = await newestPositions(
    view,
    today.filter((claim) => claim.pos > pos),
    { ...TODAY, pos },
  );
  const earlier = (await factsAt(view, replaced)).flatMap((fact) => foldFact(fact).claims);
  return [...today.filter((claim) => claim.pos <= pos), ...earlier.filter(({ slot }) => slot === SLOT.relation)];
}

/** Those of the subjects that were in the root's scope when the log ended at `pos`. */
export async function inScopeAsOf(
  view: View,
  root: number,
  subjectIds: readonly number[],
  pos: number,
): Promise<Set<number>> {
  const seen = new Set(subjectIds);
  const children = new Map<number, number[]>();
  for (let frontier = [...seen]; frontier.length > 0; ) {
    const [leaving, arriving] = await Promise.all([
      claimsAsOf(view, frontier, "outgoing", rollUpRelations(view.pack), pos),
      claimsAsOf(view, frontier, "incoming", [SAME_AS], pos),
    ]);
    const steps = [
      ...standingEdges(view, leaving).map(({ subjectId, item }) => ({ child: subjectId, parent: item })),
      ...standingEdges(view, arriving).map(({ subjectId, item }) => ({ child: item, parent: subjectId })),
    ];
    for (const { child, parent } of steps) remembered(children, parent, (): number[] => []).push(child);
    frontier = steps.map(({ parent }) => parent).filter((parent) => !seen.has(parent) && seen.add(parent));
  }
  return closure(root, (parent) => children.get(parent));
}
