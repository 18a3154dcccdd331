import { builtIn } from "../../signals/built-in.js";
import type { RuleInput } from "../../signals/rule.js";
import { REVIEW_WAIT, RUN_EVENT, SIGNAL, STATE, TYPE } from "./vocabulary.js";

function failing(event: string, at_least: number, within: string): RuleInput["condition"] {
  return { kind: "event_count", event, where: { result: "failure" }, at_least, within, in_a_row: true };
}

export const SOFTWARE_RULES: readonly RuleInput[] = [
  builtIn(SIGNAL.reviewBottleneck, {
    name: "Reviews have slowed",
    severity: "warning",
    applies_to: { metric: REVIEW_WAIT, roll_up_to: TYPE.team },
    condition: { kind: "shift", direction: "increase" },
  }),
  builtIn(SIGNAL.reviewOverdue, {
    name: "Review overdue",
    severity: "info",
    condition: { kind: "overdue", measure: REVIEW_WAIT, for: "2d" },
  }),
  builtIn(SIGNAL.workItemStalled, {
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
  }),
  builtIn(SIGNAL.pipelineFailing, {
    name: "Pipelines keep failing",
    severity: "warning",
    condition: failing(RUN_EVENT.pipeline, 5, "3d"),
  }),
  builtIn(SIGNAL.deploymentFailing, {
    name: "Deployments keep failing",
    severity: "warning",
    condition: failing(RUN_EVENT.deployment, 2, "7d"),
  }),
];
