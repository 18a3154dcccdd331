import type { Sample } from "../projections/read/samples.js";
import { tidy } from "../util/numbers.js";

export const AGGREGATIONS = ["average", "count", "sum", "min", "max", "p50", "p90", "p95", "p99"] as const;
export type Aggregation = (typeof AGGREGATIONS)[number];

const PERCENTS = { min: 0, p50: 50, p90: 90, p95: 95, p99: 99, max: 100 } as const;

export interface Aggregate {
  value: number | null;
  /** Waits that are still open decide it, so the true value will be higher. */
  isLowerBound: boolean;
}

export type TimedValue = Pick<Sample, "at" | "value" | "isOpen">;

/** The values of many samples, without the rest of them. */
export class Values {
  private readonly finished: number[] = [];
  private readonly running: number[] = [];
  private newest: TimedValue | undefined;

  add(reading: TimedValue): void {
    const { value, isOpen, at } = reading;
    if (!this.newest || at >= this.newest.at) this.newest = reading;
    (isOpen ? this.running : this.finished).push(value);
  }

  get count(): number {
    return this.finished.length;
  }

  get open(): number {
    return this.running.length;
  }

  /** `last` is for a level, which has one sample at a time. */
  aggregate(aggregation: Aggregation | "last"): Aggregate {
    if (aggregation === "last") return { value: this.newest?.value ?? null, isLowerBound: false };
    if (aggregation === "count") return { value: this.count, isLowerBound: false };
    const size = this.count + this.open;
    if (size === 0) return { value: null, isLowerBound: false };
    if (aggregation === "sum") {
      // The values are sorted for sums too, since the order of adding would otherwise show in the last digit.
      const sum = Float64Array.from(this.finished.concat(this.running))
        .sort()
        .reduce((total, value) => total + value, 0);
      return { value: tidy(sum), isLowerBound: this.open > 0 };
    }
    const rank = aggregation === "average" ? Number.POSITIVE_INFINITY : (PERCENTS[aggregation] * size) / 100;
    let [weighed, total, isLowerBound] = [0, 0, false];
    for (const { value, weight, isOpen } of this.weighted()) {
      [weighed, total, isLowerBound] = [weighed + weight, total + weight * value, isOpen];
      if (weighed >= rank - 1e-7) return { value, isLowerBound };
    }
    return { value: tidy(total / size), isLowerBound };
  }

  /**
   * The values in order, weighted as Kaplan and Meier do. An open wait will be longer than it is now, so it hands its
   * weight on to the waits that are longer already. Leaving it out would make a team look faster the more it leaves
   * waiting. Open waits that outlast every finished one keep their weight, at their length so far.
   */
  private *weighted(): Generator<{ value: number; weight: number; isOpen: boolean }> {
    const [finished, running] = [Float64Array.from(this.finished).sort(), Float64Array.from(this.running).sort()];
    let [weight, left, next] = [1, finished.length + running.length, 0];
    for (const value of finished) {
      for (; (running[next] ?? value) < value; next++) weight *= left / --left;
      left--;
      yield { value, weight, isOpen: false };
    }
    for (const value of running.subarray(next)) yield { value, weight, isOpen: true };
  }
}
