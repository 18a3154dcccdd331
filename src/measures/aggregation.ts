import type { Sample } from "../projections/read/samples.js";
import { tidy } from "../util/numbers.js";

export const AGGREGATIONS = ["average", "count", "sum", "min", "max", "p50", "p90", "p95", "p99"] as const;

export function aggregate(samples: readonly Sample[], aggregation: (typeof AGGREGATIONS)[number]): number | null {
  if (aggregation === "count") return samples.length;
  if (samples.length === 0) return null;
  // Sorted for sums too: the order of adding would otherwise show in the last digit.
  const values = Float64Array.from(samples, ({ value }) => value).sort();
  if (aggregation === "sum" || aggregation === "average") {
    const sum = values.reduce((total, value) => total + value, 0);
    return tidy(aggregation === "sum" ? sum : sum / values.length);
  }
  const percent = { min: 0, max: 100, p50: 50, p90: 90, p95: 95, p99: 99 }[aggregation];
  return values[Math.max(Math.ceil((percent * values.length) / 100) - 1, 0)] ?? null;
}
