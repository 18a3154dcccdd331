import { sourceKey } from "../../../access/policy.js";
import type { View } from "../../../access/view.js";
import { rankClaims } from "../../../projections/claim.js";
import type { Step } from "../../../projections/read/timeline.js";
import { detailOf } from "../../../projections/write/fold.js";
import type { Run } from "./intervals.js";

/** The fact that wins a state field after each of its facts, given oldest first. */
function winners(view: View, field: string, steps: readonly Step[]): Step[] {
  const rankOf = view.terms.rankFor(`state.${field}`);
  const latest = new Map<string, Step>();
  return steps.flatMap((step, index) => {
    latest.set(sourceKey(view.policy(step.policy).source), step);
    // What holds for no time at all neither starts a stay nor ends one.
    if (steps[index + 1]?.at === step.at) return [];
    return rankClaims(view, [...latest.values()] as [Step, ...Step[]], rankOf)[0];
  });
}

/** The times that one subject's field has stayed among some values. Saying a value again, or another of them, goes on. */
export function staysIn(view: View, field: string, values: readonly unknown[], steps: readonly Step[]): Run[] {
  const wanted = new Set(values.map(detailOf));
  const stays: Run[] = [];
  let stay: Run | undefined;
  let previous: Step | undefined;
  for (const winner of winners(view, field, steps)) {
    if (!wanted.has(winner.detail)) {
      if (stay) stay.end = winner;
      stay = undefined;
    } else if (!stay) {
      stay = { start: winner, author: 0, basis: previous ? [previous] : [] };
      stays.push(stay);
    } else if (winner.policy !== previous?.policy) stay.basis.push(winner);
    previous = winner;
  }
  return stays;
}
