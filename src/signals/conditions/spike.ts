import { tidy } from "../../util/numbers.js";
import type { ConditionOf } from "../rule.js";
import type { Condition } from "./condition.js";
import { changeBetween, newestOf, onSamples } from "./samples.js";

const SAMPLES_BEFORE = 30;

export function spike({ factor }: ConditionOf<"spike">): Condition {
  return {
    async judge(targets, context) {
      // Most series are gauges, for which one sample settles it.
      const newest = await newestOf(context, targets, 1);
      const aggregated = targets.filter((_, index) => newest[index]?.[0]?.aggregated);
      const found = await newestOf(context, aggregated, SAMPLES_BEFORE + 1);
      const samplesOf = new Map(aggregated.map((target, index) => [target, found[index] ?? []]));
      return targets.map((target) => {
        const samples = samplesOf.get(target) ?? [];
        if (samples.length < 2) return undefined;
        return onSamples(target, samples, ([{ value: current }, ...before], unit) => {
          const highest = Math.max(...before.map(({ value }) => value));
          return {
            holds: highest > 0 && current >= tidy(factor * highest),
            finding: `is ${current} ${unit}, against at most ${highest} in the ${before.length} before`,
            change: changeBetween(current, highest, unit),
          };
        });
      });
    },
  };
}
