import type { Definitions } from "../measures/definitions.js";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { invalidArgument } from "../protocol/schema.js";
import { rulesOfPack } from "../signals/built-in.js";
import type { Rule } from "../signals/rule.js";
import { conditionOf } from "../signals/rule.js";
import { type RuleEntry, readRuleEntries, readRules } from "../signals/stored-rules.js";
import type { Commit } from "../store/commit.js";
import { schedule } from "../store/scheduler.js";
import { quote } from "../util/errors.js";
import { canonicalJson } from "../util/json.js";

export function appendRule(commit: Commit, entry: RuleEntry): void {
  commit.appendEntry("rule", entry);
  schedule(commit, `rule:${entry.rule_id}`);
}

/** Checks what a rule's own schema cannot: how many rules there are, and that each fits the settings. */
export function checkRules(rules: readonly Rule[], definitions: Definitions, total: number): void {
  if (total > LIMITS.rulesPerTenant)
    throw new SensusError("INVALID_ARGUMENT", `A tenant has at most ${LIMITS.rulesPerTenant} rules. Delete one first.`);
  for (const rule of rules) {
    const flaw = conditionOf(rule).flawIn?.(rule.condition, definitions);
    if (flaw) throw invalidArgument(`condition.${flaw.field}`, `of ${quote(rule.rule_id)} ${flaw.message}`);
  }
}

export async function putRule(commit: Commit, rule: Rule): Promise<void> {
  const entries = await readRuleEntries(commit.view);
  const stored = entries.find(({ rule_id }) => rule_id === rule.rule_id);
  checkRules([rule], commit.view, entries.length + Number(!stored));
  if (canonicalJson(stored?.rule) !== canonicalJson(rule)) appendRule(commit, { rule_id: rule.rule_id, rule });
}

export async function deleteRule(commit: Commit, ruleId: string): Promise<void> {
  const hasId = ({ rule_id }: Rule): boolean => rule_id === ruleId;
  if ((await readRules(commit.view)).some(hasId)) return appendRule(commit, { rule_id: ruleId });
  const mend = rulesOfPack(commit.view.pack).some(hasId)
    ? " It is built in: to switch it off, store it with enabled set to false."
    : "";
  throw new SensusError("NOT_FOUND", `No stored rule has the id ${quote(ruleId)}.${mend}`);
}
