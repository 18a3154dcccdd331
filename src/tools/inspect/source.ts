import type { View } from "../../access/view.js";
import { newestFirst } from "../../log/facts.js";
import { pastDerivedSamples } from "../../measures/series.js";
import { type Claim, SLOT } from "../../projections/claim.js";
import { type JoinedEdge, joinedEdges, joinFarEnds } from "../../projections/read/aliases.js";
import { derivedClaims, readFieldsWithStates } from "../../projections/read/derived.js";
import { EntityFields } from "../../projections/read/entities.js";
import type { Horizon } from "../../projections/read/history.js";
import { readPast } from "../../projections/read/past.js";
import { type Direction, type Edge, type EdgeKey, edgeKey, standingEdges } from "../../projections/read/relations.js";
import { type Subject, subjectsAt } from "../../projections/read/subjects.js";
import { compareKeys, groupBy, type Key } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import { changeKey, type MetricChange, metricChanges } from "../present/changes.js";

type Chunks<Item> = AsyncIterable<readonly Item[]> | Iterable<readonly Item[]>;

/** This reads one entity, either as it is today or as it was. Its lists come in order, starting after a given key. */
export interface EntitySource {
  fields: EntityFields;
  edges(direction: Direction, after: EdgeKey | undefined, wanted: number): Chunks<JoinedEdge>;
  changes(after: Key | undefined): Chunks<MetricChange>;
}

export async function asItIs(view: View, about: Subject): Promise<EntitySource> {
  return {
    fields: (await readFieldsWithStates(view, [about.subjectId]))(about.subjectId),
    edges: (direction, after, wanted) => joinedEdges(view, { subjectIds: [about.subjectId], direction, after, wanted }),
    changes: (after) => metricChanges(view, [about], after),
  };
}

function inOrderAfter<Item>(items: readonly Item[], keyOf: (item: Item) => Key, after: Key | undefined): Item[][] {
  return [
    items
      .filter((item) => !after || compareKeys(keyOf(item), after) > 0)
      .sort((a, b) => compareKeys(keyOf(a), keyOf(b))),
  ];
}

export async function asItWas(view: View, about: Subject, horizon: Horizon): Promise<EntitySource> {
  const past = await readPast(view, about.subjectId, horizon);
  const then = { ...horizon, restored: past.corrected };
  const claims = [...past.claims, ...(await derivedClaims(view, [about.subjectId], then))];
  const samples = [...past.samples, ...(await pastDerivedSamples(view, about.subjectId, then, past))];
  const standing = standingEdges(
    view,
    claims.filter(({ slot }) => slot === SLOT.relation),
  );
  const refs = new Map(
    (
      await subjectsAt(
        view,
        standing.flatMap(({ subjectId, item }) => [subjectId, item]),
      )
    ).map((one) => [one.subjectId, one]),
  );
  const seenFrom = (direction: Direction, claim: Claim): Edge[] => {
    const [near, far] = direction === "outgoing" ? [claim.subjectId, claim.item] : [claim.item, claim.subjectId];
    const { type, id } = required(refs.get(far), "an edge's end");
    return near === about.subjectId ? [{ ...claim, type, id }] : [];
  };
  const changes: MetricChange[] = Array.from(
    groupBy(samples.sort(newestFirst), ({ series }) => series.key).values(),
    ([current, previous]) => ({
      key: changeKey(about, current.series),
      about,
      series: current.series,
      current,
      previous,
    }),
  );

  return {
    fields: new EntityFields(
      view,
      claims.filter(({ slot }) => slot <= SLOT.state),
    ),
    async *edges(direction, after) {
      const edges = await joinFarEnds(
        view,
        standing.flatMap((claim) => seenFrom(direction, claim)),
        direction,
      );
      yield* inOrderAfter(edges, edgeKey, after);
    },
    changes: (after) => inOrderAfter(changes, ({ key }) => key, after),
  };
}
