import type { JSX } from "preact";
import type { EntitySummary } from "../../src/protocol/answers/entity.js";
import type { RelationItem } from "../../src/protocol/answers/inspect.js";
import type { EntityRef } from "../../src/protocol/observation.js";
import { words } from "../format.js";
import { useTool } from "../load.js";
import { entityHref } from "../route.js";

const SHOWN_A_SIDE = 6;

export function farEnd({ direction, subject, target }: RelationItem): EntityRef {
  return direction === "outgoing" ? target : subject;
}

/** Picks a few edges of each kind, so that a repository's changes do not crowd out the rest. */
function sample(edges: readonly RelationItem[]): RelationItem[] {
  const seen = new Map<string, number>();
  const turns = edges.map((edge) => {
    const kind = `${edge.relation} ${farEnd(edge).type}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return { edge, turn: seen.get(kind) ?? 0 };
  });
  return turns
    .sort((a, b) => a.turn - b.turn)
    .slice(0, SHOWN_A_SIDE)
    .map(({ edge }) => edge);
}

/** Shows what points at an entity on the left, and what the entity points at on the right. */
export function Neighbours({
  entity,
  edges,
  at,
}: {
  entity: EntitySummary;
  edges: readonly RelationItem[];
  at: string | undefined;
}): JSX.Element {
  const sides = (["incoming", "outgoing"] as const).map((side) =>
    sample(edges.filter(({ direction }) => direction === side)),
  );
  const ids = sides.flat().map((edge) => farEnd(edge).id);
  const { data } = useTool("query", {
    resource: "entity",
    where: [{ field: "id", op: "in", value: ids }],
  });
  const nameOf = ({ type, id }: EntityRef): string =>
    data?.items?.find((one) => one.type === type && one.id === id)?.name ?? id;
  const [incoming, outgoing] = sides.map(
    (shown) =>
      shown.length > 0 && (
        <ul key={shown[0]?.direction} class={shown[0]?.direction}>
          {shown.map((edge) => (
            <li key={JSON.stringify(edge)}>
              <a class="node" href={entityHref(farEnd(edge), { at })} title={farEnd(edge).id}>
                <small>{words(farEnd(edge).type)}</small>
                {nameOf(farEnd(edge))}
              </a>
              <span class="edge">{words(edge.relation)}</span>
            </li>
          ))}
        </ul>
      ),
  );
  return (
    <div class="graph">
      {incoming}
      <div class="node centre">
        <small>{words(entity.type)}</small>
        {entity.name ?? entity.id}
      </div>
      {outgoing}
    </div>
  );
}

export function countShown(edges: readonly RelationItem[]): number {
  return ["incoming", "outgoing"].reduce(
    (sum, side) => sum + Math.min(edges.filter(({ direction }) => direction === side).length, SHOWN_A_SIDE),
    0,
  );
}
