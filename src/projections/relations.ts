import type { View } from "../access/view.js";
import { USING } from "../db/indexes.js";
import { ints, NOTHING, raw, type Sql, sql, texts } from "../db/sql.js";
import { groupBy } from "../protocol/order.js";
import { CLAIM_COLUMNS, type Claim, rankClaims, SLOT } from "./claim.js";
import type { Subject } from "./subjects.js";

export type Direction = "outgoing" | "incoming";

/** A standing edge, seen from one end. `type` and `id` are those of the other end. */
export interface Edge extends Claim {
  type: string;
  id: string;
}

export type EdgeKey = readonly [type: string, id: string, relation: string];

export function edgeKey({ type, id, name }: Edge): EdgeKey {
  return [type, id, name];
}

export function farEnd(edge: Edge, direction: Direction): Subject {
  return { subject: direction === "outgoing" ? edge.item : edge.subject, type: edge.type, id: edge.id };
}

/** Each source has its own edge, so a relation stands while any source's latest word is that it is active. */
export function standingEdges<Row extends Claim>(view: View, claims: readonly Row[]): Row[] {
  const byEdge = groupBy(claims, ({ subject, item, name }) => `${subject} ${item} ${name}`);
  return [...byEdge.values()].flatMap((group) => rankClaims(view, group).find(({ value }) => value !== null) ?? []);
}

function touching(view: View, direction: Direction, relations: readonly string[] | undefined): Sql {
  const end =
    direction === "outgoing"
      ? sql`c.subject = w.value AND c.slot = ${SLOT.relation}`
      : sql`c.item = w.value AND ${USING.claimsByTarget("c")}`;
  // One probe a subject and a filter is cheaper than a probe for each relation.
  return sql`${view.sees("c")} AND ${end} ${relations ? sql`AND c.name || '' IN ${texts(relations)}` : NOTHING}`;
}

/** All standing edges that leave or reach these subjects, in no order. `among` limits the other end. */
export async function edgesOf(
  view: View,
  subjects: readonly number[],
  direction: Direction,
  relations?: readonly string[],
  among?: readonly number[],
): Promise<Claim[]> {
  const far = raw(direction === "outgoing" ? "c.item" : "c.subject");
  const claims = await view.all<Claim>(sql`
    SELECT ${CLAIM_COLUMNS} FROM ${ints(subjects)} w CROSS JOIN claims c
    WHERE ${touching(view, direction, relations)} ${among ? sql`AND ${far} + 0 IN ${ints(among)}` : NOTHING}`);
  return standingEdges(view, claims);
}

interface EdgeWalk {
  subjects: readonly number[];
  direction: Direction;
  relations?: readonly string[] | undefined;
  after?: EdgeKey | undefined;
  wanted: number;
}

/** Standing edges in the order of their other ends, in chunks. */
export async function* edgesInOrder(
  view: View,
  { subjects, direction, relations, after, wanted }: EdgeWalk,
): AsyncGenerator<Edge[]> {
  let [type, id, name] = after ?? ["", "", ""];
  for (let limit = wanted + 1; ; limit *= 2) {
    const rows = await view.all<Edge>(sql`
      SELECT ${CLAIM_COLUMNS}, s.type, s.id FROM ${ints(subjects)} w CROSS JOIN claims c CROSS JOIN subjects s
      WHERE ${touching(view, direction, relations)}
        AND ${view.own("s")} AND s.subject = ${raw(direction === "outgoing" ? "c.item" : "c.subject")}
        AND (s.type || '', s.id, c.name) > (${type}, ${id}, ${name})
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
