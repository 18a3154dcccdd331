import { z } from "zod";
import { timerOf } from "../../measures/kinds/duration/index.js";
import { SLOT } from "../../projections/claim.js";
import { clockSchema, nameText, spanText, stateValues } from "../../protocol/schema.js";
import { defineCondition, spanOn, valueText } from "./condition.js";
import { judgeRunning } from "./running.js";

function listed(values: readonly unknown[]): string {
  return values.map(valueText).join(" or ");
}

export const stateDuration = defineCondition({
  schema: z.strictObject({
    kind: z.literal("state_duration"),
    field: nameText,
    in: stateValues,
    for: spanText,
    clock: clockSchema,
  }),
  judges: "subjects",
  inputs: ({ field }) => ({ slot: SLOT.state, names: [field] }),
  describe: ({ field, in: values, for: span, clock }) => `${field} stays ${listed(values)} for ${spanOn(span, clock)}`,
  judge({ field, in: values, for: span, clock }, targets, context) {
    const timer = timerOf({ in_state: { field, in: values } }, clock);
    return judgeRunning({ timer, span, what: `${field} ${listed(values)}` }, targets, context);
  },
});
