import { aliasesOf } from "../../projections/read/aliases.js";
import type { GraphNode } from "../../projections/read/graph.js";
import { readLabels } from "../../projections/read/labels.js";
import { edgesOf } from "../../projections/read/relations.js";
import type { ObserveAnswer } from "../../protocol/answers/observe.js";
import { plainRef } from "../../protocol/refs.js";
import { SAME_AS } from "../../protocol/vocabulary.js";
import { required } from "../../util/errors.js";
import type { Section } from "../page.js";
import type { ToolContext } from "../tool.js";

/** `max_nodes` and the budget bound a graph; `limit` does not. */
const UNLIMITED = Number.POSITIVE_INFINITY;
/** This is more edges than the largest budget holds, so the budget is what ends a page. */
const EDGES_PER_PAGE = 1000;

export async function graphSections(
  { view, page }: ToolContext<ObserveAnswer>,
  nodes: readonly GraphNode[],
  relations: readonly string[] | undefined,
): Promise<Section[]> {
  const byId = new Map(nodes.map((node) => [node.subjectId, node]));
  const labelOf = await readLabels(view, nodes);
  const sections = await Promise.all([
    page.section("graph.nodes", (after) =>
      page
        .slice(nodes, ({ depth, type, id }) => [depth, type, id], after, UNLIMITED)
        .show(({ type, id, name, depth }) => ({
          type,
          id,
          key: labelOf({ type, id }).key,
          name: name as string | undefined,
          depth,
        })),
    ),
    page.section("graph.edges", async (after) => {
      const aliases = await aliasesOf(view, [...byId.keys()]);
      const nodeAt = (end: number): GraphNode => required(byId.get(aliases.get(end) ?? end), "a node");
      const ids = [...byId.keys(), ...aliases.keys()];
      const claims = await edgesOf(view, ids, "outgoing", relations, ids);
      const edges = claims
        .filter(({ name, item }) => name !== SAME_AS || !aliases.has(item))
        .map(({ subjectId, name, item }) => ({ from: nodeAt(subjectId), relation: name, to: nodeAt(item) }));
      return page
        .slice(
          edges,
          ({ from, relation, to }) => [Math.max(from.depth, to.depth), from.type, from.id, to.type, to.id, relation],
          after,
          EDGES_PER_PAGE,
        )
        .show(({ from, relation, to }) => ({ subject: plainRef(from), relation, target: plainRef(to) }));
    }),
  ]);
  return sections.flat();
}
