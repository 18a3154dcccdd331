import { findMeasure } from "../../measures/kinds/duration/intervals.js";
import type { Settings } from "../../protocol/settings.js";
import type { ConditionOf } from "../rule.js";
import type { Condition } from "./condition.js";
import { runningFor } from "./running.js";

/** Its measure's clock counts. If the settings no longer have the measure, there is nothing to judge. */
export function overdue(condition: ConditionOf<"overdue">, settings: Settings): Condition {
  const measure = findMeasure(settings, condition.measure);
  return measure
    ? runningFor(measure, condition.for, `${measure.metric} running`)
    : { judge: async (targets) => targets.map(() => undefined) };
}
