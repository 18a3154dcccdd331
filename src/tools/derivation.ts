import { z } from "zod";
import type { View } from "../access/view.js";
import type { FactOrder } from "../log/facts.js";
import { newestFirst } from "../log/facts.js";
import type { Series } from "../measures/series.js";
import { isLevel, readSeries, samplesIn } from "../measures/series.js";
import type { Sample, SeriesSample } from "../projections/read/samples.js";
import { LIMITS } from "../protocol/limits.js";
import type { Dimensions } from "../protocol/observation.js";
import { type EvidenceRef, entityRefSchema } from "../protocol/observation.js";
import { mapOf, parse } from "../protocol/schema.js";
import { ownValue, type Scalar } from "../util/json.js";
import type { Micros } from "../util/time.js";
import { readScope } from "./scope.js";

const PREFIX = "sensus://derivation/samples?";

const selectionSchema = z.object({
  metric: z.string(),
  unit: z.string(),
  scope: entityRefSchema.optional(),
  /** Null stands for a dimension that the series lacks. */
  where: mapOf<Scalar | null>("values", LIMITS.dimensionKeys + LIMITS.groupByKeys, () => true),
  windows: z.array(z.object({ from: z.int(), to: z.int() })).length(2),
});

/** A selection describes the samples behind one row of `compare`. */
export type Selection = z.output<typeof selectionSchema>;

/**
 * A read cannot store anything, so the ref itself spells out the selection. Opening it gives the samples that its
 * reader may see.
 */
export function derivationRef({ metric, unit, scope, where, windows }: Selection): EvidenceRef {
  const query = new URLSearchParams({
    metric,
    unit,
    ...scope,
    at: windows.flatMap(({ from, to }) => [from, to]).join("_"),
  });
  if (Object.keys(where).length > 0) query.set("where", JSON.stringify(where));
  return { type: "derivation", ref: PREFIX + query.toString() };
}

export function selectionIn(ref: string): Selection | undefined {
  if (!ref.startsWith(PREFIX)) return undefined;
  const {
    metric,
    unit,
    type,
    id,
    at = "",
    where = "{}",
  } = Object.fromEntries(new URLSearchParams(ref.slice(PREFIX.length)));
  const times = at.split("_").map(Number);
  const windows = [0, 2].map((index) => ({ from: times[index], to: times[index + 1] }));
  try {
    return parse(selectionSchema, { metric, unit, scope: type && { type, id }, where: JSON.parse(where), windows });
  } catch {
    return undefined;
  }
}

/** The `count` oldest samples of a selection that come after a place. */
export async function selectedSamples(
  view: View,
  { metric, unit, scope, where, windows }: Selection,
  { after, count, now }: { after: FactOrder | undefined; count: number; now: Micros },
): Promise<(Sample & { of: Series })[]> {
  const { within } = await readScope(view, scope, isLevel(view, metric) ? undefined : windows);
  const isWanted = (dimensions: Dimensions | undefined): boolean =>
    Object.entries(where).every(([key, value]) => (ownValue(dimensions, key) ?? null) === value);
  const series = (await readSeries(view, within, metric)).filter(
    (one) => one.unit === unit && (one.measure || isWanted(one.dimensions)),
  );
  let oldest: SeriesSample[] = [];
  for (const window of windows) {
    for await (const chunk of samplesIn(view, series, window, now)) {
      const wanted = [
        ...oldest,
        ...chunk.filter(
          (sample) =>
            (!after || newestFirst(sample, after) < 0) &&
            isWanted(sample.dimensions ?? series[sample.seriesIndex]?.dimensions),
        ),
      ];
      // The two windows may overlap.
      oldest = [...new Map(wanted.map((sample) => [sample.pos, sample])).values()]
        .sort((a, b) => newestFirst(b, a))
        .slice(0, count);
    }
  }
  return oldest.map((sample) => ({ ...sample, of: series[sample.seriesIndex] as Series }));
}
