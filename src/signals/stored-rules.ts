import type { View } from "../access/view.js";
import { sql } from "../db/sql.js";
import type { Rule } from "./rule.js";

/** A log entry: a rule was stored or, without `rule`, deleted. */
export interface RuleEntry {
  rule_id: string;
  rule?: Rule;
  /** It came from the config file, so `sensus apply` deletes it when the file no longer has it. */
  from_file?: boolean | undefined;
}

export async function readRuleEntries(view: View): Promise<(RuleEntry & { rule: Rule })[]> {
  const rows = await view.all<{ definition: string }>(
    sql`SELECT r.definition FROM rules r WHERE ${view.live("r")} ORDER BY r.rule_id`,
  );
  return rows.map(({ definition }) => JSON.parse(definition));
}

/** Reads the rules that the tenant has stored, without the built-in ones. */
export async function readRules(view: View): Promise<Rule[]> {
  return (await readRuleEntries(view)).map(({ rule }) => rule);
}
