import type { JSX } from "preact";
import type { Replies } from "../../src/http/replies.js";
import type { Rule } from "../../src/signals/rule.js";
import { call } from "../api.js";
import { plural } from "../format.js";
import { useLoad, useTool } from "../load.js";
import { Badge, Heading, Show } from "../parts/basics.js";
import { RuleText } from "../parts/rule.js";
import { hrefOf } from "../route.js";
import { UNRESOLVED } from "./signals.js";

const COUNTED = 50;

function OpenCount({ rule_id }: Rule): JSX.Element {
  const { data, more } = useTool("query", {
    resource: "signal",
    where: [UNRESOLVED, { field: "rule_id", op: "eq", value: rule_id }],
    limit: COUNTED,
  });
  const count = data?.items?.length ?? 0;
  return (
    <a class={count > 0 ? "count some" : "count"} href={hrefOf("signals", { rule: rule_id })}>
      {data && (count === 0 ? "None open" : `${more ? "Over " : ""}${plural(count, "open Signal")}`)}
    </a>
  );
}

export function Rules(): JSX.Element {
  return (
    <>
      <Heading title="Rules" />
      <Show
        loaded={useLoad(() => call<Replies["rules"]>("GET", "/v1/signal-rules?built_in=true&described=true"), "rules")}
      >
        {({ rules, descriptions }) => (
          <ul class="signals">
            {rules.map((rule) => (
              <li key={rule.rule_id} class="signal">
                <Badge is={rule.enabled ? rule.severity : "off"} />
                <div>
                  <h3>{rule.name}</h3>
                  <RuleText rule={rule} description={descriptions?.[rule.rule_id] ?? ""} />
                </div>
                <OpenCount {...rule} />
              </li>
            ))}
          </ul>
        )}
      </Show>
    </>
  );
}
