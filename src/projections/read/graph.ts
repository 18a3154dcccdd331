import type { View } from "../../access/view.js";
import { SLOT } from "../claim.js";
import { joinedEdges } from "./aliases.js";
import { readFields } from "./entities.js";
import type { Direction } from "./relations.js";
import { byRef, type Subject } from "./subjects.js";

export interface Expansion {
  direction: Direction | "both";
  relations?: readonly string[] | undefined;
  max_depth: number;
  max_nodes: number;
}

export interface GraphNode extends Subject {
  depth: number;
  name: unknown;
}

/** Finds the first `wanted` new neighbours in one direction, or a few more. Deleted entities are skipped. */
async function neighbours(
  view: View,
  from: readonly number[],
  direction: Direction,
  { relations }: Expansion,
  known: ReadonlyMap<number, unknown>,
  wanted: number,
): Promise<Omit<GraphNode, "depth">[]> {
  const found = new Map<number, Omit<GraphNode, "depth">>();
  for await (const edges of joinedEdges(view, { subjectIds: from, direction, relations, wanted })) {
    const fresh = edges.map(({ far }) => far).filter(({ subjectId }) => !known.has(subjectId));
    const fieldsOf = await readFields(
      view,
      fresh.map(({ subjectId }) => subjectId),
      SLOT.name,
      SLOT.lifecycle,
    );
    for (const node of fresh) {
      const fields = fieldsOf(node.subjectId);
      if (!fields.deleted) found.set(node.subjectId, { ...node, name: fields.value("name") });
    }
    if (found.size >= wanted) break;
  }
  return [...found.values()];
}

/**
 * Expands breadth first, taking each depth in the order of refs, so that what `max_nodes` cuts does not depend on the
 * order in which facts arrived.
 */
export async function expandGraph(
  view: View,
  root: Omit<GraphNode, "depth">,
  expansion: Expansion,
): Promise<{ nodes: GraphNode[]; truncated: boolean }> {
  const directions: Direction[] = expansion.direction === "both" ? ["outgoing", "incoming"] : [expansion.direction];
  const nodes = new Map<number, GraphNode>([[root.subjectId, { ...root, depth: 0 }]]);
  let frontier = [root.subjectId];
  for (let depth = 1; depth <= expansion.max_depth && frontier.length > 0; depth++) {
    const wanted = expansion.max_nodes - nodes.size + 1;
    const found = await Promise.all(
      directions.map((direction) => neighbours(view, frontier, direction, expansion, nodes, wanted)),
    );
    frontier = [];
    for (const node of found.flat().sort(byRef)) {
      if (nodes.has(node.subjectId)) continue;
      if (nodes.size === expansion.max_nodes) return { nodes: [...nodes.values()], truncated: true };
      nodes.set(node.subjectId, { ...node, depth });
      frontier.push(node.subjectId);
    }
  }
  return { nodes: [...nodes.values()], truncated: false };
}
