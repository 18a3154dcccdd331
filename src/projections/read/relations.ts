import type { View } from "../../access/view.js";
import { ints, isIn, lookUp, NOTHING, type Sql, sql, texts } from "../../db/sql.js";
import { groupBy } from "../../util/collections.js";
import { CLAIM_COLUMNS, type Claim, rankClaims, SLOT } from "../claim.js";
import { type Subject, subjectAt } from "./subjects.js";

export type Direction = "outgoing" | "incoming";

/** An active edge as seen from one end. `type` and `id` are those of the other end. */
export interface Edge extends Claim {
  type: string;
  id: string;
}

export type EdgeKey = readonly [type: string, id: string, relation: string];

export function edgeKey({ type, id, name }: Edge): EdgeKey {
  return [type, id, name];
}

export function farEnd(edge: Edge, direction: Direction): Subject {
  return { subjectId: direction === "outgoing" ? edge.item : edge.subjectId, type: edge.type, id: edge.id };
}

/** Each source has its own edge, so a relation stands while any source's latest word is that it is active. */
export function standingEdges<Row extends Claim>(view: View, claims: readonly Row[]): Row[] {
  const byEdge = groupBy(claims, ({ subjectId, item, name }) => `${subjectId} ${item} ${name}`);
  return [...byEdge.values()].flatMap((group) => rankClaims(view, group).find(({ value }) => value !== null) ?? []);
}

/** Builds a FROM clause of the relation claims, aliased `c`, that leave or reach these subjects. */
function touching(
  view: View,
  subjectIds: readonly number[],
  direction: Direction,
  relations: readonly string[] | undefined,
): Sql {
  // For several relations, one probe a subject and a filter is cheaper than a probe for each.
  const named =
    relations?.length === 1 ? sql`c.name = ${relations[0] ?? ""}` : relations && isIn("c.name", texts(relations));
  const wanted = sql`${view.sees("c")} ${named ? sql`AND ${named}` : NOTHING}`;
  const claims =
    direction === "outgoing"
      ? lookUp("claims", "c", sql`${wanted} AND c.subject = w.value AND c.slot = ${SLOT.relation}`)
      : lookUp("claims_by_target", "c", sql`${wanted} AND c.item = w.value`);
  return sql`${ints(subjectIds)} w ${claims}`;
}

const FAR_END = { outgoing: "c.item", incoming: "c.subject" } as const;

/** Does what `edgesOf` does, but gives up and returns undefined if there are more than `limit` claims. */
export async function edgesUpTo(
  view: View,
  subjectIds: readonly number[],
  direction: Direction,
  relations: readonly string[],
  limit: number,
): Promise<Claim[] | undefined> {
  if (limit === Number.POSITIVE_INFINITY) return edgesOf(view, subjectIds, direction, relations);
  const claims = await relationClaims(view, subjectIds, direction, relations, sql`LIMIT ${limit + 1}`);
  return claims.length > limit ? undefined : standingEdges(view, claims);
}

/** Reads the active edges that leave or reach these subjects, in no order. `among` limits the other end. */
export async function edgesOf(
  view: View,
  subjectIds: readonly number[],
  direction: Direction,
  relations?: readonly string[],
  among?: readonly number[],
): Promise<Claim[]> {
  if (subjectIds.length === 0) return [];
  const claims = await relationClaims(
    view,
    subjectIds,
    direction,
    relations,
    among && sql`WHERE ${isIn(FAR_END[direction], ints(among))}`,
  );
  return standingEdges(view, claims);
}

export interface EdgeWalk {
  subjectIds: readonly number[];
  direction: Direction;
  relations?: readonly string[] | undefined;
  after?: EdgeKey | undefined;
  wanted: number;
}

/** Reads active edges in chunks, ordered by their other ends. */
export async function* edgesInOrder(
  view: View,
  { subjectIds, direction, relations, after, wanted }: EdgeWalk,
): AsyncGenerator<Edge[]> {
  let [type, id, name] = after ?? ["", "", ""];
  for (let limit = wanted + 1; ; limit *= 2) {
    const rows = await view.all<Edge>(sql`
      SELECT ${CLAIM_COLUMNS}, s.type, s.id FROM ${touching(view, subjectIds, direction, relations)}
      ${subjectAt(view, FAR_END[direction])}
      WHERE (s.type, s.id, c.name) > (${type}, ${id}, ${name})
      ORDER BY s.type, s.id, c.name LIMIT ${limit}`);
    const last = rows[limit - 1];
    // The limit may have cut through the claims of the last edge; the next chunk reads that edge again.
    const whole = last
      ? rows.filter((row) => row.type !== last.type || row.id !== last.id || row.name !== last.name)
      : rows;
    yield standingEdges(view, whole);
    if (!last) return;
    const lastWhole = whole.at(-1);
    if (lastWhole) [type, id, name] = edgeKey(lastWhole);
  }
}

/** Every source's claims on the edges that leave or reach these subjects, those that ended an edge included. */
export function relationClaims(
  view: View,
  subjectIds: readonly number[],
  direction: Direction,
  relations: readonly string[] | undefined,
  rest: Sql = NOTHING,
): Promise<Claim[]> {
  return view.all(sql`SELECT ${CLAIM_COLUMNS} FROM ${touching(view, subjectIds, direction, relations)} ${rest}`);
}
