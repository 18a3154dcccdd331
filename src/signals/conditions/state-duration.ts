import type { ConditionOf } from "../rule.js";
import type { Condition } from "./condition.js";
import { runningFor } from "./running.js";

export function stateDuration({ field, in: values, for: span, clock }: ConditionOf<"state_duration">): Condition {
  const listed = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(" or ");
  return runningFor(
    { metric: field, unit: "hour", clock, in_state: { field, in: values } },
    span,
    `${field} ${listed}`,
  );
}
