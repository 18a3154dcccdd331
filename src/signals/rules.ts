import type { View } from "../access/view.js";
import { sql } from "../db/sql.js";
import type { Series } from "../projections/fold.js";
import { hasDimensions } from "../projections/samples.js";
import type { Rule } from "../protocol/rule.js";
import type { SampleCondition } from "./conditions/condition.js";
import { relativeChange } from "./conditions/relative-change.js";
import { threshold } from "./conditions/threshold.js";

/** A log entry: a rule was stored or, without `rule`, deleted. */
export interface RuleEntry {
  rule_id: string;
  rule?: Rule;
}

export async function readRules(view: View): Promise<Rule[]> {
  const rows = await view.all<{ definition: string }>(sql`
    SELECT r.definition FROM rules r WHERE ${view.live("r")} ORDER BY r.rule_id`);
  return rows.map(({ definition }) => JSON.parse(definition));
}

export function appliesTo({ enabled, applies_to }: Rule, subjectType: string, series: Series): boolean {
  const { metric, unit, subject_types, dimensions } = applies_to;
  return (
    enabled &&
    (metric === "*" || metric === series.metric) &&
    (unit === undefined || unit === series.unit) &&
    (!subject_types?.length || subject_types.includes(subjectType)) &&
    hasDimensions(series, dimensions)
  );
}

export function conditionOf({ condition }: Rule): SampleCondition {
  return condition.kind === "threshold" ? threshold(condition) : relativeChange(condition);
}
