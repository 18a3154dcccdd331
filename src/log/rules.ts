import { quote, SensusError } from "../protocol/errors.js";
import { canonicalJson } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import type { Rule } from "../protocol/rule.js";
import type { RuleEntry } from "../signals/rules.js";
import type { Commit } from "./commit.js";
import { schedule } from "./schedule.js";

function appendRule(commit: Commit, entry: RuleEntry): void {
  commit.appendEntry("rule", entry);
  schedule(commit, `rule:${entry.rule_id}`);
}

export async function putRule(commit: Commit, rule: Rule): Promise<void> {
  const rules = await commit.rules();
  const stored = rules.find(({ rule_id }) => rule_id === rule.rule_id);
  if (!stored && rules.length >= LIMITS.rulesPerTenant) {
    throw new SensusError("INVALID_ARGUMENT", `A tenant has at most ${LIMITS.rulesPerTenant} rules. Delete one first.`);
  }
  if (canonicalJson(stored) !== canonicalJson(rule)) appendRule(commit, { rule_id: rule.rule_id, rule });
}

export async function deleteRule(commit: Commit, ruleId: string): Promise<void> {
  if (!(await commit.rules()).some(({ rule_id }) => rule_id === ruleId)) {
    throw new SensusError("NOT_FOUND", `No rule has the id ${quote(ruleId)}.`);
  }
  appendRule(commit, { rule_id: ruleId });
}
