import { REVIEW_WAIT, RUN_EVENT, SIGNAL, STATE, TYPE } from "../protocol/vocabulary.js";
import { type Rule, type RuleInput, ruleSchema } from "./rule.js";

type Definition = Omit<RuleInput, "rule_id" | "signal_type">;

function failing(name: string, event: string, at_least: number, within: string): Definition {
  return {
    name,
    severity: "warning",
    condition: { kind: "event_count", event, where: { result: "failure" }, at_least, within, in_a_row: true },
  };
}

const DEFINITIONS: Record<string, Definition> = {
  [SIGNAL.reviewBottleneck]: {
    name: "Reviews have slowed",
    severity: "warning",
    applies_to: { metric: REVIEW_WAIT, roll_up_to: TYPE.team },
    condition: { kind: "shift", direction: "increase" },
  },
  [SIGNAL.reviewOverdue]: {
    name: "Review overdue",
    severity: "info",
    condition: { kind: "overdue", measure: REVIEW_WAIT, for: "2d" },
  },
  [SIGNAL.workItemStalled]: {
    name: "Work item stalled",
    severity: "info",
    applies_to: { subject_types: [TYPE.workItem] },
    condition: {
      kind: "state_duration",
      field: STATE.lifecycleStage,
      in: ["in_progress"],
      for: "10d",
      clock: "working",
    },
  },
  "software.pipeline_failing": failing("Pipelines keep failing", RUN_EVENT.pipeline, 5, "3d"),
  "software.deployment_failing": failing("Deployments keep failing", RUN_EVENT.deployment, 2, "7d"),
  "metric.significant_increase": {
    name: "Sharp increase",
    severity: "warning",
    applies_to: { metric: "*" },
    condition: { kind: "spike" },
  },
  "metric.shift": {
    name: "Lasting increase",
    severity: "info",
    applies_to: { metric: "*" },
    condition: { kind: "shift", direction: "increase" },
  },
  [SIGNAL.sourceStale]: { name: "Source stale", severity: "warning", condition: { kind: "source_stale" } },
};

let parsed: readonly Rule[] | undefined;

/** Each has the id of its Signal type. */
export function builtInRules(): readonly Rule[] {
  parsed ??= Object.entries(DEFINITIONS).map(([id, rule]) =>
    ruleSchema.parse({ rule_id: id, signal_type: id, ...rule }),
  );
  return parsed;
}

/** A tenant's rule under a built-in's id takes its place. */
export function withBuiltIns(own: readonly Rule[]): Rule[] {
  return [...own, ...builtInRules().filter(({ rule_id }) => !own.some((rule) => rule.rule_id === rule_id))];
}
