import { sourceKey } from "../../../access/policy.js";
import type { View } from "../../../access/view.js";
import { rankClaims } from "../../../projections/claim.js";
import type { HistoryStep } from "../../../projections/read/timeline.js";
import { detailOf } from "../../../projections/write/fold.js";
import type { Interval } from "./definition.js";

/** The fact that wins a state field after each of its facts, given oldest first. */
function winners(view: View, field: string, steps: readonly HistoryStep[]): HistoryStep[] {
  const rankOf = view.readSettings.rankFor(`state.${field}`);
  const latest = new Map<string, HistoryStep>();
  return steps.flatMap((step, index) => {
    latest.set(sourceKey(view.policy(step.policy).source), step);
    // A value that is replaced at the same instant neither starts an interval nor ends one.
    if (steps[index + 1]?.at === step.at) return [];
    return rankClaims(view, [...latest.values()] as [HistoryStep, ...HistoryStep[]], rankOf)[0];
  });
}

/** The intervals in which a field stayed among some values. Repeating a value, or moving between them, ends none. */
export function stateIntervals(
  view: View,
  field: string,
  values: readonly unknown[],
  steps: readonly HistoryStep[],
): Interval[] {
  const wanted = new Set(values.map(detailOf));
  const intervals: Interval[] = [];
  let interval: Interval | undefined;
  let previous: HistoryStep | undefined;
  for (const winner of winners(view, field, steps)) {
    if (!wanted.has(winner.detail)) {
      if (interval) interval.end = winner;
      interval = undefined;
    } else if (!interval) {
      interval = { start: winner, author: 0, basis: previous ? [previous] : [] };
      intervals.push(interval);
    } else if (winner.policy !== previous?.policy) interval.basis.push(winner);
    previous = winner;
  }
  return intervals;
}
