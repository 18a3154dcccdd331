import type { View } from "../../access/view.js";
import type { Sql } from "../../db/sql.js";
import { exists, ints, raw, sql } from "../../db/sql.js";
import { entryAt } from "../../log/entries.js";
import { groupBy } from "../../util/collections.js";
import type { Claim } from "../claim.js";
import { claimedValue, reportIn, SLOT, sortKey } from "../claim.js";
import { TRACK } from "../write/fold.js";
import { assembleFields, readClaims } from "./entities.js";
import type { Direction } from "./relations.js";
import { edgesOf } from "./relations.js";
import { subjectsAt } from "./subjects.js";

/** Whether there is anything left to watch in a subject. */
export interface Ending {
  /** It is undefined for a subject that goes on although some source says otherwise. */
  cause: string | undefined;
  isDeleted: boolean;
  /** The positions of the facts that decide it. */
  positions: number[];
  /** The ids of the reports that brought a subject back after a sync had deleted it. */
  reports: string[];
}

export function isEnd(lifecycle: unknown): lifecycle is "archived" | "deleted" {
  return lifecycle === "archived" || lifecycle === "deleted";
}

/** The edges between items and the groups that they lie in. An owner's lifecycle does not bear on what it owns. */
async function memberships(view: View, subjectIds: readonly number[], direction: Direction): Promise<Claim[]> {
  const { parentRelations, itemTypes, ownerType } = view.pack.hierarchy;
  const edges = await edgesOf(view, subjectIds, direction, parentRelations);
  const ends = await subjectsAt(
    view,
    edges.flatMap(({ subjectId, item }) => [subjectId, item]),
  );
  const types = new Map(ends.map(({ subjectId, type }) => [subjectId, type]));
  return edges.filter(
    ({ subjectId, item }) => itemTypes.includes(types.get(subjectId) ?? "") && types.get(item) !== ownerType,
  );
}

/** Those of the subjects that some source calls archived or deleted, or that have had an edge to one. It is mostly none. */
export async function nearAnEnding(view: View, subjectIds: Iterable<number>): Promise<number[]> {
  const wanted = ints(new Set(subjectIds));
  if (wanted.rows.length === 0) return [];
  const isEnded = (subject: string): Sql =>
    exists(
      "claims",
      "k",
      sql`${view.sees("k")} AND k.subject = ${raw(subject)} AND k.slot = ${SLOT.lifecycle} AND k.sort_key <> ${sortKey("active")}`,
    );
  const hasEndedTarget = exists(
    "claims",
    "e",
    sql`${view.sees("e")} AND e.subject = w.value AND e.slot = ${SLOT.relation} AND ${isEnded("e.item")}`,
  );
  const rows = await view.all<{ value: number }>(
    sql`SELECT w.value FROM ${wanted} w WHERE ${isEnded("w.value")} OR ${hasEndedTarget}`,
  );
  return rows.map(({ value }) => value);
}

export async function itemsIn(view: View, groupIds: readonly number[]): Promise<number[]> {
  return (await memberships(view, groupIds, "incoming")).map(({ subjectId }) => subjectId);
}

/** Those of the subjects that any fact may have called archived or deleted. Most groups never were, which saves judging their items. */
export async function everEnded(view: View, subjectIds: readonly number[]): Promise<number[]> {
  if (subjectIds.length === 0) return [];
  const rows = await view.all<{ value: number }>(sql`
    SELECT w.value FROM ${ints(subjectIds)} w
    WHERE ${exists("claims_by_target", "k", sql`${view.live("k")} AND k.item = w.value`)} AND EXISTS (
      SELECT 1 FROM history h ${entryAt(view, "h.pos")}
      WHERE ${view.live("h")} AND h.subject = w.value AND h.track = ${TRACK.structure} AND h.slot = ${SLOT.attribute}
        AND (l.body LIKE '%"archived"%' OR l.body LIKE '%"deleted"%') LIMIT 1 OFFSET 0)`);
  return rows.map(({ value }) => value);
}

/**
 * A subject has ended if it is archived or deleted, and an item also if every group that it lies in is. Subjects of
 * which no source says such a thing are left out.
 */
export async function readEndings(view: View, candidates: readonly number[]): Promise<Map<number, Ending>> {
  const subjectIds = await nearAnEnding(view, candidates);
  const edges = await memberships(view, subjectIds, "outgoing");
  const claims = await readClaims(
    view,
    [...subjectIds, ...edges.map(({ item }) => item)],
    SLOT.lifecycle,
    SLOT.reported,
  );
  const doubted = new Set(
    claims.flatMap((claim) => (claim.slot === SLOT.lifecycle && isEnd(claimedValue(claim)) ? claim.subjectId : [])),
  );
  if (doubted.size === 0) return new Map();
  const fieldsOf = assembleFields(view, claims);
  const lifecycleOf = (subjectId: number): unknown => fieldsOf(subjectId).value("lifecycle");
  const edgesFrom = groupBy(edges, ({ subjectId }) => subjectId);

  const endings = new Map<number, Ending>();
  for (const subjectId of subjectIds) {
    const links = edgesFrom.get(subjectId) ?? [];
    const inDoubt = [subjectId, ...links.map(({ item }) => item)].filter((one) => doubted.has(one)).map(fieldsOf);
    if (inDoubt.length === 0) continue;
    const [own, groups] = [lifecycleOf(subjectId), links.map(({ item }) => lifecycleOf(item))];
    const byGroup =
      groups.length > 0 && groups.every(isEnd) ? `What its subject lies in was ${groups.sort()[0]}.` : undefined;
    const deciders = inDoubt.flatMap((fields) => fields.ranking("lifecycle")?.[0] ?? []);
    endings.set(subjectId, {
      cause: isEnd(own) ? `Its subject was ${own}.` : byGroup,
      isDeleted: own === "deleted",
      positions: [...deciders, ...(links.some(({ item }) => doubted.has(item)) ? links : [])].map(({ pos }) => pos),
      reports: inDoubt.flatMap(({ returnedBy }) => (returnedBy ? reportIn(returnedBy)[0] : [])),
    });
  }
  return endings;
}
