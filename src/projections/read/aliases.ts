import type { View } from "../../access/view.js";
import { isAlias, SAME_AS } from "../../protocol/vocabulary.js";
import { distinct, groupBy } from "../../util/collections.js";
import { type Direction, type Edge, type EdgeWalk, edgesInOrder, edgesOf, farEnd } from "./relations.js";
import { type Subject, subjectsAt } from "./subjects.js";

// An alias lets one source point at what only another knows the id of. Each states its own half of the edge, under
// its own access and in any order, and the halves are joined here, for readers who may see both.

/** An edge whose far end is resolved from an alias to its entity. Paging still uses the key of the stored edge. */
export interface JoinedEdge extends Edge {
  far: Subject;
}

/** Finds each alias's bearer, which is the entity that most recently said that it is the same as the alias. */
async function bearersOf(view: View, aliases: readonly Subject[]): Promise<Map<number, Subject>> {
  if (aliases.length === 0) return new Map();
  const taken = await edgesOf(view, distinct(aliases.map(({ subjectId }) => subjectId)), "incoming", [SAME_AS]);
  const entities = await subjectsAt(
    view,
    taken.map(({ subjectId }) => subjectId),
  );
  const byId = new Map(entities.filter((entity) => !isAlias(entity)).map((entity) => [entity.subjectId, entity]));
  const oldestFirst = taken.sort((a, b) => a.at - b.at || a.pos - b.pos);
  return new Map(
    oldestFirst.flatMap(({ item, subjectId }) => (byId.has(subjectId) ? [[item, byId.get(subjectId) as Subject]] : [])),
  );
}

/** Replaces each alias with its bearer, and drops an alias that has none. */
export async function withoutAliases(view: View, subjects: readonly Subject[]): Promise<Subject[]> {
  const bearers = await bearersOf(view, subjects.filter(isAlias));
  const entities = subjects.flatMap((one) => (isAlias(one) ? (bearers.get(one.subjectId) ?? []) : one));
  return Array.from(groupBy(entities, ({ subjectId }) => subjectId).values(), ([one]) => one);
}

/** Finds the aliases that these subjects bear, as a map from alias to bearer. */
export async function aliasesOf(view: View, subjectIds: readonly number[]): Promise<Map<number, number>> {
  const peers = await edgesOf(view, subjectIds, "outgoing", [SAME_AS]);
  const aliases = (
    await subjectsAt(
      view,
      peers.map(({ item }) => item),
    )
  ).filter(isAlias);
  const own = new Set(subjectIds);
  return new Map(
    [...(await bearersOf(view, aliases))].flatMap(([alias, { subjectId }]) =>
      own.has(subjectId) ? [[alias, subjectId]] : [],
    ),
  );
}

export async function joinFarEnds(view: View, edges: readonly Edge[], direction: Direction): Promise<JoinedEdge[]> {
  const bearers = await bearersOf(
    view,
    edges.filter(isAlias).map((edge) => farEnd(edge, direction)),
  );
  return edges.flatMap((edge) => {
    const end = farEnd(edge, direction);
    if (isAlias(end) && direction === "outgoing" && edge.name === SAME_AS) return [];
    const far = isAlias(end) ? bearers.get(end.subjectId) : end;
    return far ? [{ ...edge, far }] : [];
  });
}

/** Does what `edgesInOrder` does, but treats an alias at either end as the entity that bears it. */
export async function* joinedEdges(view: View, walk: EdgeWalk): AsyncGenerator<JoinedEdge[]> {
  const aliases = await aliasesOf(view, walk.subjectIds);
  for await (const edges of edgesInOrder(view, { ...walk, subjectIds: [...walk.subjectIds, ...aliases.keys()] })) {
    const shown = edges.filter(({ name, item }) => name !== SAME_AS || !aliases.has(item));
    yield await joinFarEnds(view, shown, walk.direction);
  }
}
