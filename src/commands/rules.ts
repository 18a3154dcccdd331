import { findMeasure, measuresOf } from "../measures/kinds/duration/intervals.js";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { invalidArgument } from "../protocol/schema.js";
import type { Settings } from "../protocol/settings.js";
import { builtInRules } from "../signals/built-in.js";
import type { Rule } from "../signals/rule.js";
import { type RuleEntry, readRuleEntries, readRules } from "../signals/stored-rules.js";
import type { Commit } from "../store/commit.js";
import { schedule } from "../store/scheduler.js";
import { quote } from "../util/errors.js";
import { canonicalJson } from "../util/json.js";

export function appendRule(commit: Commit, entry: RuleEntry): void {
  commit.appendEntry("rule", entry);
  schedule(commit, `rule:${entry.rule_id}`);
}

/** What a rule's own schema cannot check. A misspelt measure would otherwise be silent for ever. */
export function checkRules(rules: readonly Rule[], settings: Settings, total: number): void {
  if (total > LIMITS.rulesPerTenant)
    throw new SensusError("INVALID_ARGUMENT", `A tenant has at most ${LIMITS.rulesPerTenant} rules. Delete one first.`);
  for (const { rule_id, condition } of rules) {
    if (condition.kind !== "overdue" || findMeasure(settings, condition.measure)) continue;
    const known = measuresOf(settings)
      .map(({ metric }) => metric)
      .join(", ");
    throw invalidArgument(
      "condition.measure",
      `of ${quote(rule_id)} is not a measure in the settings, which have ${known}`,
    );
  }
}

export async function putRule(commit: Commit, rule: Rule): Promise<void> {
  const entries = await readRuleEntries(commit.view);
  const stored = entries.find(({ rule_id }) => rule_id === rule.rule_id);
  checkRules([rule], commit.view.settings, entries.length + Number(!stored));
  if (canonicalJson(stored?.rule) !== canonicalJson(rule)) appendRule(commit, { rule_id: rule.rule_id, rule });
}

export async function deleteRule(commit: Commit, ruleId: string): Promise<void> {
  const hasId = ({ rule_id }: Rule): boolean => rule_id === ruleId;
  if ((await readRules(commit.view)).some(hasId)) return appendRule(commit, { rule_id: ruleId });
  const mend = builtInRules().some(hasId)
    ? " It is built in: to switch it off, store it with enabled set to false."
    : "";
  throw new SensusError("NOT_FOUND", `No stored rule has the id ${quote(ruleId)}.${mend}`);
}
