import { DEFAULT_READER, type Reader } from "../access/policy.js";
import type { View } from "../access/view.js";
import { sql } from "../db/sql.js";
import type { Settings } from "../protocol/settings.js";
import { absence } from "./conditions/absence.js";
import type { Condition } from "./conditions/condition.js";
import { eventCount } from "./conditions/event-count.js";
import { overdue } from "./conditions/overdue.js";
import { relativeChange } from "./conditions/relative-change.js";
import { shift } from "./conditions/shift/shift.js";
import { sourceStale } from "./conditions/source-stale.js";
import { spike } from "./conditions/spike.js";
import { stateDuration } from "./conditions/state-duration.js";
import { threshold } from "./conditions/threshold.js";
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

/** The tenant's own. */
export async function readRules(view: View): Promise<Rule[]> {
  return (await readRuleEntries(view)).map(({ rule }) => rule);
}

/** A rule that pools many subjects' facts reads as someone, so that one hidden fact cannot hide its Signal. */
export function readerOf({ reader, applies_to, condition }: Rule): Reader | undefined {
  return applies_to.roll_up_to || condition.kind === "source_stale" ? (reader ?? DEFAULT_READER) : undefined;
}

export function conditionOf({ condition }: Rule, settings: Settings): Condition {
  switch (condition.kind) {
    case "threshold":
      return threshold(condition);
    case "relative_change":
      return relativeChange(condition);
    case "spike":
      return spike(condition);
    case "shift":
      return shift(condition);
    case "state_duration":
      return stateDuration(condition);
    case "event_count":
      return eventCount(condition);
    case "absence":
      return absence(condition);
    case "overdue":
      return overdue(condition, settings);
    case "source_stale":
      return sourceStale();
  }
}
