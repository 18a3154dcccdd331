import { operator, Runtime } from "../../src/index.js";
import { builtInRules } from "../../src/packs/index.js";
import { formatTime } from "../../src/util/time.js";
import { belongsTo, change, event, ownedBy, repository, team } from "../../test/support/facts.js";
import { dayStart, type Review } from "./reviews.js";

const BOTTLENECK = "software.review_bottleneck";
const caller = operator();

function factsOf({ start, end, isCancelled, author }: Review, number: number) {
  const subject = change(String(number));
  const when = (at: number) => ({ occurred_at: formatTime(at) });
  return [
    { at: start, fact: belongsTo(subject, repository("api"), when(start)) },
    {
      at: start,
      fact: event(subject, "software.review_requested", {
        ...when(start),
        details: { actor: { type: "person", id: author } },
      }),
    },
    ...(end === undefined
      ? []
      : [
          {
            at: end,
            fact: event(subject, isCancelled ? "software.change_closed" : "software.review_completed", when(end)),
          },
        ]),
  ];
}

/**
 * Sends one team's raw events to a runtime on a fake clock, and says for the start of each working day from `firstDay`
 * whether `observe` shows a bottleneck. What came before that day is loaded at once.
 */
export async function* watch(reviews: Review[], firstDay: number, lastDay: number) {
  let now = dayStart(firstDay);
  const runtime = await Runtime.open({ database: { path: ":memory:" }, clock: () => now });
  try {
    // They have no bearing on it, and would double the time.
    for (const rule of builtInRules())
      if (rule.rule_id !== BOTTLENECK) await runtime.putRule(caller, { ...rule, enabled: false });
    await runtime.ingest(caller, [ownedBy(repository("api"), team("team"), { occurred_at: formatTime(0) })]);
    const inReach = reviews.filter(({ start }) => start > dayStart(firstDay - 140) && start < dayStart(lastDay));
    const pending = inReach.flatMap(factsOf).sort((a, b) => a.at - b.at);
    for (let day = firstDay; day <= lastDay; day++) {
      now = dayStart(day);
      const due = pending.splice(0, pending.findLastIndex(({ at }) => at < now) + 1).map(({ fact }) => fact);
      while (due.length > 0) await runtime.ingest(caller, due.splice(0, 1000));
      await runtime.settle(caller.tenant);
      yield !(await runtime.callTool(caller, "observe")).quiet;
    }
  } finally {
    await runtime.close();
  }
}
