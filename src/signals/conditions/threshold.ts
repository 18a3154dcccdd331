import { satisfies } from "../../projections/read/predicate.js";
import type { ConditionOf } from "../rule.js";
import type { Condition } from "./condition.js";
import { onNewest } from "./samples.js";

const WORDS = { gt: "above", gte: "at least", lt: "below", lte: "at most" } as const;

export function threshold({ operator, value, for_samples }: ConditionOf<"threshold">): Condition {
  return onNewest(for_samples, (samples, unit) => {
    const current = samples[0].value;
    const holds = samples.every((sample) => satisfies(sample.value, { op: operator, value }));
    const run = for_samples > 1 ? ` for ${for_samples} samples` : "";
    const isUpperLimit = operator.startsWith("g");
    return {
      holds,
      finding: `is ${current} ${unit}, ${holds ? "" : "no longer "}${WORDS[operator]} ${value}${run}`,
      change: { direction: holds === isUpperLimit ? "up" : "down", current, unit },
    };
  });
}
