import type { View } from "../../access/view.js";
import { type Reached, reach } from "../../projections/read/scope.js";
import { byRef, type Subject, subjectsAt } from "../../projections/read/subjects.js";
import { TYPE } from "../../protocol/vocabulary.js";

/** What no team owns is judged at its repository. */
export function canHold(rollUpTo: string, { type }: Subject): boolean {
  return type === rollUpTo || (rollUpTo === TYPE.team && type === TYPE.repository);
}

/** The subjects that cover any of these, themselves included. */
export async function above(view: View, subjectIds: Iterable<number>): Promise<Subject[]> {
  return subjectsAt(view, (await reach(view, subjectIds, "up")).keys());
}

/** The repositories below some subjects whose own relations changed, which may have gained or lost their owner. */
export async function repositoriesBelow(view: View, subjects: readonly Subject[]): Promise<Subject[]> {
  const roots = subjects.filter(
    ({ type }) => type !== TYPE.change && type !== TYPE.workItem && type !== TYPE.repository,
  );
  const below = await subjectsAt(
    view,
    (
      await reach(
        view,
        roots.map(({ subjectId }) => subjectId),
        "down",
      )
    ).keys(),
  );
  return below.filter(({ type }) => type === TYPE.repository);
}

/** What a subject's Signal covers, or nothing if it is judged elsewhere: at its owner, or at a twin. */
export async function coveredBy(view: View, rollUpTo: string, holder: Subject): Promise<Reached | undefined> {
  const others = (await above(view, [holder.subjectId])).filter(({ subjectId }) => subjectId !== holder.subjectId);
  if (holder.type !== rollUpTo && others.some(({ type }) => type === rollUpTo)) return undefined;
  const reached = await reach(view, [holder.subjectId], "down");
  const hasEarlierPeer = others.some(
    (other) => other.type === holder.type && reached.has(other.subjectId) && byRef(other, holder) < 0,
  );
  return hasEarlierPeer ? undefined : reached;
}
