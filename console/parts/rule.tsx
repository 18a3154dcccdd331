import type { JSX } from "preact";
import type { Rule } from "../../src/signals/rule.js";
import { readable, words } from "../format.js";

export function RuleText({ rule, description }: { rule: Rule; description: string }): JSX.Element {
  const { roll_up_to } = rule.applies_to;
  return (
    <>
      <p>
        {readable(description)}
        {roll_up_to && `, for each ${words(roll_up_to)}`}.
      </p>
      <details>
        <summary>Definition</summary>
        <pre>{JSON.stringify(rule, null, 2)}</pre>
      </details>
    </>
  );
}
