import type { View } from "../access/view.js";
import type { Settings } from "../measures/definitions.js";
import { settingsOf } from "../measures/definitions.js";
import type { Rule } from "../signals/rule.js";
import { type RuleEntry, readRuleEntries } from "../signals/stored-rules.js";
import type { Commit } from "../store/commit.js";
import { canonicalJson } from "../util/json.js";
import { appendRule, checkRules } from "./rules.js";
import { putSettings } from "./settings.js";

/** What a config file declares. Without `settings`, the stored ones stay. */
export interface Declared {
  rules: readonly Rule[];
  settings: Settings | undefined;
}

export interface Plan {
  rules: (RuleEntry & { action: "add" | "change" | "delete" })[];
  /** The keys of the settings that differ. */
  settings: string[];
}

/** Rules that were stored over HTTP are left alone, unless the file has their id. */
export async function planApply(view: View, { rules, settings = settingsOf(view) }: Declared): Promise<Plan> {
  const stored = await readRuleEntries(view);
  const changes = rules.flatMap((rule): Plan["rules"] => {
    const entry = { rule_id: rule.rule_id, rule, from_file: true };
    const before = stored.find(({ rule_id }) => rule_id === rule.rule_id);
    return canonicalJson(before) === canonicalJson(entry) ? [] : [{ ...entry, action: before ? "change" : "add" }];
  });
  const others = stored.filter(({ rule_id }) => !rules.some((rule) => rule.rule_id === rule_id));
  const gone = others
    .filter(({ from_file }) => from_file)
    .map(({ rule_id }) => ({ rule_id, action: "delete" as const }));
  checkRules(rules, { pack: view.pack, settings }, rules.length + others.length - gone.length);
  const before = view.settings;
  const keys = Object.keys({ ...before, ...settings }) as (keyof Settings)[];
  return {
    rules: [...changes, ...gone],
    settings: keys.filter((key) => canonicalJson(before[key]) !== canonicalJson(settings[key])),
  };
}

export async function apply(commit: Commit, declared: Declared): Promise<Plan> {
  const plan = await planApply(commit.view, declared);
  if (declared.settings) await putSettings(commit, declared.settings);
  for (const { action, ...entry } of plan.rules) appendRule(commit, entry);
  return plan;
}
