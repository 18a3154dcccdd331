import { builtIn } from "../../signals/built-in.js";
import type { RuleInput } from "../../signals/rule.js";
import { REVIEW_WAIT, RUN_EVENT, SIGNAL, STATE, TYPE } from "./vocabulary.js";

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
      unless: { field: STATE.workLevel, in: ["epic"] },
      for: "10d",
      clock: "working",
    },
  }),
  builtIn(SIGNAL.pipelineFailing, {
    name: "Pipeline failing",
    severity: "warning",
    condition: {
      kind: "failing",
      event: RUN_EVENT.pipeline,
      check_by: ["workflow", "trigger", "workflow_file"],
      cite: ["commit"],
    },
  }),
  builtIn(SIGNAL.deploymentFailing, {
    name: "Deployment failing",
    severity: "warning",
    condition: { kind: "failing", event: RUN_EVENT.deployment, check_by: ["environment"], cite: ["commit"] },
  }),
];
