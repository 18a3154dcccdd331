import type { Pack } from "../protocol/pack.js";
import { remembered } from "../util/collections.js";
import type { Rule, RuleInput } from "./rule.js";
import { ruleSchema } from "./rule.js";

/** A built-in rule has the id of its Signal type. */
export function builtIn(type: string, rule: Omit<RuleInput, "rule_id" | "signal_type">): RuleInput {
  return { rule_id: type, signal_type: type, ...rule };
}

/** These hold for any domain, so they belong to no pack. */
const GENERAL_RULES: readonly RuleInput[] = [
  builtIn("metric.significant_increase", {
    name: "Sharp increase",
    severity: "warning",
    applies_to: { metric: "*" },
    condition: { kind: "spike" },
  }),
  builtIn("metric.shift", {
    name: "Lasting increase",
    severity: "info",
    applies_to: { metric: "*" },
    condition: { kind: "shift", direction: "increase" },
  }),
  builtIn("sensus.source_stale", { name: "Source stale", severity: "warning", condition: { kind: "source_stale" } }),
];

const parsed = new WeakMap<Pack, Rule[]>();

export function rulesOfPack(pack: Pack): readonly Rule[] {
  return remembered(parsed, pack, () => [...pack.rules, ...GENERAL_RULES].map((rule) => ruleSchema.parse(rule)));
}

/** A tenant's own rules and the built-in ones. Its own rule under a built-in's id takes that one's place. */
export function rulesInForce(pack: Pack, own: readonly Rule[]): Rule[] {
  return [...own, ...rulesOfPack(pack).filter(({ rule_id }) => !own.some((rule) => rule.rule_id === rule_id))];
}
