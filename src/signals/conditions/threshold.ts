import { satisfies } from "../../projections/predicate.js";
import type { Threshold } from "../../protocol/rule.js";
import type { SampleCondition } from "./condition.js";

const WORDS = { gt: "above", gte: "at least", lt: "below", lte: "at most" } as const;

export function threshold({ operator, value, for_samples }: Threshold): SampleCondition {
  return {
    needs: for_samples,
    judge(values, unit) {
      const [current] = values;
      const holds = values.every((sample) => satisfies(sample, { op: operator, value }));
      const run = for_samples > 1 ? ` for ${for_samples} samples` : "";
      const isUpperLimit = operator.startsWith("g");
      return {
        holds,
        finding: `is ${current} ${unit}, ${holds ? "" : "no longer "}${WORDS[operator]} ${value}${run}`,
        change: { direction: holds === isUpperLimit ? "up" : "down", current, unit },
      };
    },
  };
}
