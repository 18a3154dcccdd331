import type { Running, Timer } from "../../measures/measure.js";
import { readEndings } from "../../projections/read/endings.js";
import { plural } from "../../util/numbers.js";
import { formatTime } from "../../util/time.js";
import type { ConditionContext, Target, Verdict } from "./condition.js";
import { spanOn } from "./condition.js";

export function sayPooled(subject: string, count: number, which: string, longest: string): string {
  return `${subject} has ${plural(count, "item")} ${which}, the oldest at ${longest}`;
}

/** Holds while a timer has been running for a span, on the subject or on any member that has not ended. */
export async function judgeRunning(
  { timer, span, what }: { timer: Timer; span: string; what: string },
  targets: readonly Target[],
  { view, now, calendar }: ConditionContext,
): Promise<Verdict[]> {
  const intervals = await timer.readRunning(
    view,
    targets.flatMap(({ members }) => members),
  );
  const running = (members: readonly number[]): Running[] => members.flatMap((member) => intervals.get(member) ?? []);
  const rolledUp = targets.flatMap(({ members, reached }) => (reached ? running(members) : []));
  const endings = await readEndings(
    view,
    rolledUp.map(({ start }) => start.subjectId),
  );
  const stopwatch = calendar.on(timer.clock);

  return targets.map(({ members, reached }): Verdict => {
    const timed = running(members)
      .filter(({ start }) => !endings.get(start.subjectId)?.cause)
      .sort((a, b) => a.start.at - b.start.at || a.start.pos - b.start.pos)
      .map((interval) => ({ ...interval, due: stopwatch.after(interval.start.at, span) }));
    const late = timed.filter(({ due }) => due <= now);
    const limit = `over ${spanOn(span, timer.clock)}`;
    const since = late[0] && formatTime(late[0].start.at);
    const found = reached
      ? `${late.length} with ${what} for ${limit}, the first since ${since}`
      : `${what} since ${since}, ${limit}`;
    return {
      holds: late.length > 0,
      since: late[0]?.start.at,
      finding: late.length > 0 ? found : `no longer ${what} for ${limit}`,
      evidence: late.map(({ start }) => start),
      basis: late.flatMap(({ basis }) => basis),
      recheckAt: timed[late.length]?.due,
    };
  });
}
