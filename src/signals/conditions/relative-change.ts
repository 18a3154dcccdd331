import { difference } from "../../protocol/numbers.js";
import type { RelativeChange } from "../../protocol/rule.js";
import type { SampleCondition } from "./condition.js";

export function relativeChange({
  direction,
  threshold_percent,
  minimum_baseline,
  for_samples,
}: RelativeChange): SampleCondition {
  const sign = direction === "increase" ? 1 : -1;
  const isStep = (current: number, previous: number): boolean => {
    const { delta, delta_percent } = difference(current, previous);
    if (Math.abs(previous) < minimum_baseline || delta * sign <= 0) return false;
    // Any move away from zero is more than every share of it.
    return delta_percent === null || delta_percent * sign >= threshold_percent;
  };
  return {
    needs: for_samples + 1,
    judge(values, unit) {
      const [current, baseline = current] = values;
      const { delta, delta_percent } = difference(current, baseline);
      const percent = delta_percent ? ` (${delta > 0 ? "+" : ""}${Number(delta_percent.toFixed(1))}%)` : "";
      return {
        holds: values.slice(1).every((previous, index) => isStep(values[index] ?? previous, previous)),
        finding: `went from ${baseline} to ${current} ${unit}${percent}`,
        change: {
          direction: delta > 0 ? "up" : delta < 0 ? "down" : "changed",
          current,
          baseline,
          delta,
          delta_percent,
          unit,
        },
      };
    },
  };
}
