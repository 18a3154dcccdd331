import { difference } from "../../util/numbers.js";
import type { ConditionOf } from "../rule.js";
import type { Condition } from "./condition.js";
import { changeBetween, onNewest } from "./samples.js";

export function relativeChange({
  direction,
  threshold_percent,
  minimum_baseline,
  for_samples,
}: ConditionOf<"relative_change">): Condition {
  const sign = direction === "increase" ? 1 : -1;
  const isStep = (current: number, previous: number): boolean => {
    const { delta, delta_percent } = difference(current, previous);
    if (Math.abs(previous) < minimum_baseline || delta * sign <= 0) return false;
    // Any move away from zero is more than every share of it.
    return delta_percent === null || delta_percent * sign >= threshold_percent;
  };
  return onNewest(for_samples + 1, (samples, unit) => {
    const values = samples.map(({ value }) => value);
    const [current = 0, baseline = 0] = values;
    const change = changeBetween(current, baseline, unit);
    const percent = change.delta_percent
      ? ` (${change.direction === "up" ? "+" : ""}${Number(change.delta_percent.toFixed(1))}%)`
      : "";
    return {
      holds: values.slice(1).every((previous, index) => isStep(values[index] ?? previous, previous)),
      finding: `went from ${baseline} to ${current} ${unit}${percent}`,
      change,
    };
  });
}
