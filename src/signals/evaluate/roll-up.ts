import type { View } from "../../access/view.js";
import type { Reached } from "../../projections/read/scope.js";
import { reach } from "../../projections/read/scope.js";
import type { Subject } from "../../projections/read/subjects.js";
import { byRef, subjectsAt } from "../../projections/read/subjects.js";
import type { Pack } from "../../protocol/pack.js";

/** Whether a roll-up can raise its Signal on this subject. A group holds one itself while it has no owner. */
export function canHold({ hierarchy }: Pack, rollUpTo: string, { type }: Subject): boolean {
  return type === rollUpTo || (rollUpTo === hierarchy.ownerType && type === hierarchy.groupType);
}

async function subjectsReached(view: View, from: readonly Subject[], way: "up" | "down"): Promise<Subject[]> {
  const roots = from.map(({ subjectId }) => subjectId);
  return subjectsAt(view, (await reach(view, roots, way)).keys());
}

/** The groups below some subjects whose own relations changed. Each may have gained or lost its owner. */
export async function groupsBelow(view: View, subjects: readonly Subject[]): Promise<Subject[]> {
  const { groupType, itemTypes } = view.pack.hierarchy;
  const roots = subjects.filter(({ type }) => type !== groupType && !itemTypes.includes(type));
  return (await subjectsReached(view, roots, "down")).filter(({ type }) => type === groupType);
}

/**
 * All that a subject's rolled-up Signal covers. It is undefined if the Signal belongs elsewhere: on the subject's
 * owner, or on a peer that is the same thing under another ref and sorts first.
 */
export async function coveredBy(view: View, rollUpTo: string, holder: Subject): Promise<Reached | undefined> {
  const above = (await subjectsReached(view, [holder], "up")).filter(({ subjectId }) => subjectId !== holder.subjectId);
  if (holder.type !== rollUpTo && above.some(({ type }) => type === rollUpTo)) return undefined;
  const reached = await reach(view, [holder.subjectId], "down");
  const hasEarlierPeer = above.some(
    (other) => other.type === holder.type && reached.has(other.subjectId) && byRef(other, holder) < 0,
  );
  return hasEarlierPeer ? undefined : reached;
}
