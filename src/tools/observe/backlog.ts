import type { View } from "../../access/view.js";
import { calendarOf } from "../../measures/calendar.js";
import { SLOT } from "../../projections/claim.js";
import { readFields } from "../../projections/read/entities.js";
import { edgesOf } from "../../projections/read/relations.js";
import { ancestries } from "../../projections/read/scope.js";
import { byRef, type Subject, subjectsAt } from "../../projections/read/subjects.js";
import type { FoldedSignals } from "../../protocol/answers/observe.js";
import { plainRef } from "../../protocol/refs.js";
import type { SignalRow } from "../../signals/read.js";
import { distinct, groupBy } from "../../util/collections.js";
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

/** Gives each subject's owner, or its parent if it has none. Many share a parent, so the walk starts from the parents. */
async function ownersOf(
  view: View,
  subjectIds: readonly number[],
): Promise<(subjectId: number) => Subject | undefined> {
  const { parentRelations, ownerType } = view.pack.hierarchy;
  const edges = await edgesOf(view, subjectIds, "outgoing", parentRelations);
  const parents = distinct(edges.map(({ item }) => item));
  const ancestryOf = await ancestries(view, parents);
  const refs = new Map((await subjectsAt(view, parents.flatMap(ancestryOf))).map((one) => [one.subjectId, one]));
  const owners = new Map(
    parents.map((parent) => [
      parent,
      refs.get(ancestryOf(parent).find((one) => refs.get(one)?.type === ownerType) ?? parent),
    ]),
  );
  const bySubject = groupBy(edges, ({ subjectId }) => subjectId);
  const ownersFirst = (a: Subject, b: Subject): number =>
    Number(b.type === ownerType) - Number(a.type === ownerType) || byRef(a, b);
  return (subjectId) =>
    (bySubject.get(subjectId) ?? []).flatMap(({ item }) => owners.get(item) ?? []).sort(ownersFirst)[0];
}

/** Makes one pile for each owner, from Signals of one rule and status. */
export async function pileByOwner(view: View, rows: [SignalRow, ...SignalRow[]], now: Micros): Promise<Pile[]> {
  const subjectIds = rows.map(({ subjectId }) => subjectId);
  const [ownerOf, fieldsOf] = await Promise.all([
    ownersOf(view, subjectIds),
    readFields(view, subjectIds, SLOT.seen, SLOT.seen),
  ]);
  const calendar = calendarOf(view.settings);
  const touchedAt = ({ subjectId }: SignalRow): Micros =>
    (fieldsOf(subjectId).value("updated_at") as Micros | undefined) ?? now;
  const pileOf = (all: Pile["all"], extra: Pile["extra"]): Pile => {
    const active = all
      .filter((row) => calendar.after(touchedAt(row), DORMANT_AFTER) >= now)
      .sort((a, b) => touchedAt(a) - touchedAt(b));
    return { all, active, extra: { ...extra, dormant: all.length - active.length || undefined } };
  };
  const byOwner = [...groupBy(rows, ({ subjectId }) => ownerOf(subjectId)?.subjectId).values()].map((all) => ({
    all,
    owner: ownerOf(all[0].subjectId),
  }));
  const piles = byOwner.map(({ all, owner }) => ({
    owner,
    ...pileOf(all, { owner: owner && plainRef(owner) }),
  }));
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
