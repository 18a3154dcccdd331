import type { JSX } from "preact";
import type { Rule } from "../../src/signals/rule.js";
import { readable, valueText, words } from "../format.js";

const OPERATORS = { gt: "above", gte: "at least", lt: "below", lte: "at most" };

function conditionText({ condition, applies_to: { metric = "" } }: Rule): string {
  const series = metric === "*" ? "Any metric" : metric;
  const inARow =
    "for_samples" in condition && condition.for_samples > 1 ? `, ${condition.for_samples} times in a row` : "";
  const span =
    "for" in condition
      ? `${condition.for}${"clock" in condition && condition.clock === "working" ? " of working time" : ""}`
      : "";
  switch (condition.kind) {
    case "threshold":
      return `${series} is ${OPERATORS[condition.operator]} ${condition.value}${inARow}`;
    case "relative_change":
      return `${series} ${condition.direction}s by ${condition.threshold_percent}% or more${inARow}`;
    case "spike":
      return `${series} reaches ${condition.factor} times its recent high`;
    case "shift":
      return `${series} lastingly ${condition.direction}s by a factor of ${condition.min_ratio} or more, against its own past`;
    case "state_duration":
      return `${condition.field} stays ${condition.in.map(valueText).join(" or ")} for ${span}`;
    case "event_count": {
      const filter = Object.entries(condition.where ?? {}).map(([key, value]) => ` with ${key} ${valueText(value)}`);
      return `${condition.at_least} ${condition.event}${filter.join("")}${condition.in_a_row ? " in a row" : ""} within ${condition.within}`;
    }
    case "absence":
      return `No ${condition.event} for ${span}`;
    case "overdue":
      return `${condition.measure} has run for ${span}`;
    case "source_stale":
      return "A source reports an error, or falls silent";
  }
}

export function RuleText({ rule }: { rule: Rule }): JSX.Element {
  const { roll_up_to } = rule.applies_to;
  return (
    <>
      <p>
        {readable(conditionText(rule))}
        {roll_up_to && `, for each ${words(roll_up_to)}`}.
      </p>
      <details>
        <summary>Definition</summary>
        <pre>{JSON.stringify(rule, null, 2)}</pre>
      </details>
    </>
  );
}
