import type { View } from "../../access/view.js";
import { calendarOf } from "../../measures/calendar.js";
import { SLOT } from "../../projections/claim.js";
import { readFields } from "../../projections/read/entities.js";
import { edgesOf } from "../../projections/read/relations.js";
import { pathOf, reachFromEach } from "../../projections/read/scope.js";
import { byRef, type Subject, subjectsAt } from "../../projections/read/subjects.js";
import { lastHumanEvents } from "../../projections/read/timeline.js";
import type { FoldedSignals } from "../../protocol/answers/observe.js";
import { plainRef } from "../../protocol/refs.js";
import type { SignalRow } from "../../signals/read.js";
import { distinct, groupBy, mapValues } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";

const DORMANT_AFTER = "20d";
/** With more owners than this, their piles become one item, which names this many. */
const OWNERS_SHOWN = 3;

/** Every owner always has some of these Signals, so they are counted and not listed. */
export function isBacklog({ pack }: View, { type, severity }: SignalRow): boolean {
  return severity === 0 && pack.backlogSignals.includes(type);
}

/** A pile is some Signals of one rule that a briefing shows as one item. */
export interface Pile {
  /** These are the Signals whose subjects were touched lately, oldest first. */
  active: SignalRow[];
  all: [SignalRow, ...SignalRow[]];
  extra: Pick<FoldedSignals, "dormant" | "owner" | "owners" | "most">;
}

/**
 * Gives each subject's nearest owners, or its parent if it has none. If the scope is one of several owners it stands
 * alone, since the briefing is its own. Many subjects share a parent, so the walk starts from the parents.
 */
async function ownersOf(
  view: View,
  subjectIds: readonly number[],
  scope: Subject | undefined,
): Promise<(subjectId: number) => Subject[]> {
  const { parentRelations, ownerType } = view.pack.hierarchy;
  const edges = await edgesOf(view, subjectIds, "outgoing", parentRelations);
  const parents = distinct(edges.map(({ item }) => item));
  const walkUp = await reachFromEach(view, parents, "up");
  const above = new Map(parents.map((parent) => [parent, walkUp(parent)]));
  const refs = new Map(
    (
      await subjectsAt(
        view,
        [...above.values()].flatMap((reached) => [...reached.keys()]),
      )
    ).map((one) => [one.subjectId, one]),
  );
  const isOwner = (subjectId: number): boolean => refs.get(subjectId)?.type === ownerType;
  const nearest = mapValues(above, (reached) =>
    [...reached.keys()].filter((one) => isOwner(one) && !pathOf(reached, one).some(({ parent }) => isOwner(parent))),
  );
  const inScope = (owner: number): boolean => scope !== undefined && walkUp(owner).has(scope.subjectId);
  const scoped = new Set(distinct([...nearest.values()].flat()).filter(inScope));
  const bySubject = groupBy(edges, ({ subjectId }) => subjectId);
  const sorted = (ids: readonly number[]): Subject[] => ids.flatMap((id) => refs.get(id) ?? []).sort(byRef);
  return (subjectId) => {
    const own = (bySubject.get(subjectId) ?? []).map(({ item }) => item);
    const owners = distinct(own.flatMap((parent) => nearest.get(parent) ?? []));
    if (owners.length === 0) return sorted(own).slice(0, 1);
    return sorted(owners.some((owner) => scoped.has(owner)) ? owners.filter((owner) => scoped.has(owner)) : owners);
  };
}

/** Makes one pile for each owner, from Signals of one rule and status. What two own is in both piles. */
export async function pileByOwner(
  view: View,
  rows: [SignalRow, ...SignalRow[]],
  now: Micros,
  scope: Subject | undefined,
): Promise<Pile[]> {
  const subjectIds = rows.map(({ subjectId }) => subjectId);
  const [ownersFor, humanEvents, fieldsOf] = await Promise.all([
    ownersOf(view, subjectIds, scope),
    lastHumanEvents(view, subjectIds),
    readFields(view, subjectIds, SLOT.seen, SLOT.seen),
  ]);
  const calendar = calendarOf(view.settings);
  // A bot that edits its comment moves a change's own time too, so events by people count where there are any.
  const touchedAt = ({ subjectId }: SignalRow): Micros =>
    humanEvents.get(subjectId) ?? (fieldsOf(subjectId).value("updated_at") as Micros | undefined) ?? now;
  const pileOf = (all: Pile["all"], extra: Pile["extra"]): Pile => {
    const active = all
      .filter((row) => calendar.after(touchedAt(row), DORMANT_AFTER) >= now)
      .sort((a, b) => touchedAt(a) - touchedAt(b));
    return { all, active, extra: { ...extra, dormant: all.length - active.length || undefined } };
  };
  const owned = rows.flatMap((row) => {
    const owners = ownersFor(row.subjectId);
    return (owners.length > 0 ? owners : [undefined]).map((owner) => ({ row, owner }));
  });
  const piles = Array.from(
    groupBy(owned, ({ owner }) => owner),
    ([owner, own]) => ({
      owner,
      ...pileOf(own.map(({ row }) => row) as Pile["all"], { owner: owner && plainRef(owner) }),
    }),
  );
  if (piles.length <= OWNERS_SHOWN) return piles;
  const most = piles
    .filter(({ owner, active }) => owner && active.length > 0)
    .sort((a, b) => b.active.length - a.active.length || byRef(a.owner as Subject, b.owner as Subject));
  return [
    pileOf(rows, {
      owners: piles.length,
      most: Object.fromEntries(most.slice(0, OWNERS_SHOWN).map(({ owner, active }) => [owner?.id, active.length])),
    }),
  ];
}
