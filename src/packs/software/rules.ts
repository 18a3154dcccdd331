import { builtIn } from "../../signals/built-in.js";
import type { RuleInput } from "../../signals/rule.js";
import type { Turn } from "./review.js";
import { REVIEW_WAIT, RUN_EVENT, SIGNAL, STATE, TYPE } from "./vocabulary.js";

/** Every team always has some stuck changes, most of them long forgotten, so they are listed and wake no one. */
function stuck(type: string, name: string, turn: Turn): RuleInput {
  return builtIn(type, {
    name,
    severity: "info",
    condition: { kind: "state_duration", field: STATE.turn, in: [turn], for: "2d", clock: "working" },
  });
}

export const SOFTWARE_RULES: readonly RuleInput[] = [
  builtIn(SIGNAL.reviewBottleneck, {
    name: "Reviews have slowed",
    severity: "warning",
    applies_to: { metric: REVIEW_WAIT, roll_up_to: TYPE.team },
    condition: { kind: "shift", direction: "increase" },
  }),
  stuck(SIGNAL.reviewOverdue, "Review overdue", "reviewers"),
  stuck(SIGNAL.revisionOverdue, "Revision overdue", "author"),
  stuck(SIGNAL.mergeOverdue, "Merge overdue", "merger"),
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
    // A run for a change is work in progress, and only makes it the author's turn.
    applies_to: { except_types: [TYPE.change] },
    condition: {
      kind: "failing",
      event: RUN_EVENT.pipeline,
      check_by: ["workflow", "trigger", "workflow_file", "schedule"],
      cite: ["commit"],
    },
  }),
  builtIn(SIGNAL.deploymentFailing, {
    name: "Deployment failing",
    severity: "warning",
    condition: { kind: "failing", event: RUN_EVENT.deployment, check_by: ["environment"], cite: ["commit"] },
  }),
];
