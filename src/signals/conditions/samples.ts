import type { View } from "../../access/view.js";
import { newestFirst } from "../../projections/claim.js";
import type { Series } from "../../projections/fold.js";
import type { Sample } from "../../projections/samples.js";
import { difference } from "../../protocol/numbers.js";
import type { Change } from "../../protocol/signal.js";
import { factsOf, newestSamples } from "../series.js";
import type { Condition, Target, Verdict } from "./condition.js";

export type Samples = readonly [Sample, ...Sample[]];

/** Each target's newest samples over all its series, newest first. */
export async function newestOf(view: View, targets: readonly Target[], count: number): Promise<Sample[][]> {
  const bySeries = (
    await newestSamples(
      view,
      targets.flatMap(({ series }) => series),
      count,
    )
  ).values();
  return targets.map(({ series }) =>
    series
      .flatMap(() => bySeries.next().value ?? [])
      .sort(newestFirst)
      .slice(0, count),
  );
}

export function seriesName({ metric, dimensions }: Series): string {
  const pairs = Object.entries(dimensions).map(([key, value]) => `${key}=${value}`);
  return pairs.length > 0 ? `${metric} (${pairs.sort().join(", ")})` : metric;
}

export function changeBetween(current: number, baseline: number, unit: string): Change {
  const { delta, delta_percent } = difference(current, baseline);
  return {
    direction: delta > 0 ? "up" : delta < 0 ? "down" : "changed",
    current,
    baseline,
    delta,
    delta_percent,
    unit,
  };
}

type Found = Pick<Verdict, "holds" | "finding" | "change">;

export function onSamples(
  { series: [series] }: Target,
  samples: readonly Sample[],
  find: (samples: Samples, unit: string) => Found,
): Verdict | undefined {
  if (!series || samples.length === 0) return undefined;
  const { finding, ...found } = find(samples as Samples, series.unit);
  const oldestFirst = samples.toReversed();
  return {
    ...found,
    finding: `${seriesName(series)} ${finding}`,
    evidence: oldestFirst.flatMap(factsOf),
    basis: samples.flatMap(({ basis }) => basis ?? []),
  };
}

/** A condition on exactly the `needs` newest samples. */
export function onNewest(needs: number, find: (samples: Samples, unit: string) => Found): Condition {
  return {
    async judge(targets, { view }) {
      const newest = await newestOf(view, targets, needs);
      return targets.map((target, index) =>
        newest[index]?.length === needs ? onSamples(target, newest[index], find) : undefined,
      );
    },
  };
}
