import { type Interval, inputsOf, readOpenIntervals } from "../../measures/kinds/duration/intervals.js";
import { SLOT } from "../../projections/claim.js";
import { readFields } from "../../projections/read/entities.js";
import type { ClockKind } from "../../protocol/schema.js";
import type { Measure } from "../../protocol/settings.js";
import { formatTime } from "../../util/time.js";
import type { Condition, Verdict } from "./condition.js";

export function spanOn(span: string, clock: ClockKind): string {
  return clock === "working" ? `${span} of working time` : span;
}

/** Holds while a measure has been running for a span, on the subject or on any member that is not deleted. */
export function runningFor(measure: Measure, span: string, what: string): Condition {
  return {
    watches: inputsOf(measure),
    async judge(targets, { view, now, calendar }) {
      const intervals = await readOpenIntervals(
        view,
        measure,
        targets.flatMap(({ members }) => members),
      );
      const running = (members: readonly number[]): Interval[] =>
        members.flatMap((member) => intervals.get(member) ?? []);
      const rolledUp = targets.flatMap(({ members, reached }) => (reached ? running(members) : []));
      const fieldsOf = await readFields(
        view,
        rolledUp.map(({ start }) => start.subjectId),
        SLOT.lifecycle,
        SLOT.lifecycle,
      );
      const stopwatch = calendar.on(measure.clock);

      return targets.map(({ members, reached }): Verdict => {
        const timed = running(members)
          .filter(({ start }) => !fieldsOf(start.subjectId).deleted)
          .sort((a, b) => a.start.at - b.start.at || a.start.pos - b.start.pos)
          .map((interval) => ({ ...interval, due: stopwatch.after(interval.start.at, span) }));
        const late = timed.filter(({ due }) => due <= now);
        const limit = `over ${spanOn(span, measure.clock)}`;
        const since = late[0] && formatTime(late[0].start.at);
        const found = reached
          ? `${late.length} with ${what} for ${limit}, the first since ${since}`
          : `${what} since ${since}, ${limit}`;
        return {
          holds: late.length > 0,
          finding: late.length > 0 ? found : `no longer ${what} for ${limit}`,
          evidence: late.map(({ start }) => start),
          basis: late.flatMap(({ basis }) => basis),
          recheckAt: timed[late.length]?.due,
        };
      });
    },
  };
}
