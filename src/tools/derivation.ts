import { z } from "zod";
import type { View } from "../access/view.js";
import { newestFirst } from "../log/facts.js";
import type { Series } from "../measures/series.js";
import { readSeries, samplesIn } from "../measures/series.js";
import type { Sample } from "../projections/read/samples.js";
import { LIMITS } from "../protocol/limits.js";
import { type EvidenceRef, entityRefSchema } from "../protocol/observation.js";
import { mapOf, parse } from "../protocol/schema.js";
import { ownValue, type Scalar } from "../util/json.js";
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

/** Reads the samples of a selection, oldest first. */
export async function selectedSamples(
  view: View,
  { metric, unit, scope, where, windows }: Selection,
): Promise<(Sample & { of: Series })[]> {
  const { within } = await readScope(view, scope, windows);
  const series = (await readSeries(view, within, metric)).filter(
    (one) =>
      one.unit === unit &&
      Object.entries(where).every(([key, value]) => (ownValue(one.dimensions, key) ?? null) === value),
  );
  const samples = (await Promise.all(windows.map((window) => samplesIn(view, series, window)))).flat();
  const unique = new Map(
    samples.map((sample) => [sample.pos, { ...sample, of: series[sample.seriesIndex] as Series }]),
  );
  return [...unique.values()].sort((a, b) => newestFirst(b, a));
}
