import type { Reader } from "../../access/policy.js";
import type { View } from "../../access/view.js";
import { calendarOf } from "../../measures/calendar.js";
import { remembered } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import type { ConditionContext } from "../conditions/condition.js";
import type { SignalEntryOn } from "../lifecycle/entry.js";
import type { RuleResult } from "../lifecycle/load.js";
import { loadRecord } from "../lifecycle/load.js";
import { reconcile } from "../lifecycle/reconcile.js";
import type { Rule } from "../rule.js";
import { conditionOf, readerOf } from "../rule.js";
import type { RuleChanges } from "./targets.js";
import { Targeting } from "./targets.js";
import type { Touched } from "./touched.js";

/** What the commit lends to an evaluation. */
export interface EvaluationHost {
  /** The runtime's own view, which hides nothing. */
  view: View;
  viewAs(reader: Reader): Promise<View>;
  rules: readonly Rule[];
  now: Micros;
  /** Asks for all of a subject's Signals to be judged again by this time. */
  recheck(subjectId: number, at: Micros): void;
}

/** One pass of the rules over one set of changes. The rules share what they read. */
class Evaluation {
  private readonly targeting: Targeting;
  private readonly own: ConditionContext;
  private readonly asReaders = new Map<string, Promise<ConditionContext>>();

  constructor(
    private readonly host: EvaluationHost,
    private readonly touched: Touched,
  ) {
    const { view, now } = host;
    this.targeting = new Targeting(view, touched);
    this.own = { view, now, calendar: calendarOf(view.settings) };
  }

  async run(rule: Rule): Promise<RuleResult> {
    const { host, touched, targeting } = this;
    const condition = conditionOf(rule);
    const changes = await targeting.changesFor(rule);
    if (condition.waitsForDayEnd && !touched.isDue) {
      this.defer(changes);
      return { rule, targets: [], verdicts: [], covered: new Set() };
    }
    const covered = new Set([...touched.subjectIds, ...changes.subjects.map(({ subjectId }) => subjectId)]);
    if (changes.subjects.length + changes.series.length === 0) return { rule, targets: [], verdicts: [], covered };
    const context = await this.contextOf(readerOf(rule));
    const targets = await targeting.targetsOf(rule, changes, context.view);
    const verdicts = targets.length > 0 ? await condition.judge(rule.condition, targets, context) : [];
    for (const [index, { about }] of targets.entries()) {
      const at = verdicts[index]?.recheckAt;
      if (at !== undefined) host.recheck(about.subjectId, at);
    }
    return { rule, targets, verdicts, covered };
  }

  /** Today's facts count only once the day has ended, but a fact about an earlier day is judged straight after. */
  private defer({ subjects, series }: RuleChanges): void {
    if (subjects.length + series.length === 0) return;
    const { now, calendar } = this.own;
    const today = calendar.dayNumber(now);
    const at = this.touched.earliest < calendar.startOfDay(today, now) ? now : calendar.startOfDay(today + 1, now);
    for (const { subjectId } of [...subjects, ...series]) this.host.recheck(subjectId, at);
  }

  private async contextOf(reader: Reader | undefined): Promise<ConditionContext> {
    if (!reader) return this.own;
    return remembered(this.asReaders, JSON.stringify(reader), async () => ({
      ...this.own,
      view: await this.host.viewAs(reader),
    }));
  }
}

/** Asks each rule about what was touched, and gives the log entries that bring the Signals up to date. */
export async function evaluateRules(host: EvaluationHost, touched: Touched): Promise<SignalEntryOn[]> {
  const isInPlay = (ruleId: string): boolean => (touched.onlyRule ?? ruleId) === ruleId;
  // A disabled rule takes part in due work, where it has no targets. That is how switching it off ends its Signals.
  const rules = host.rules.filter(({ rule_id, enabled }) => isInPlay(rule_id) && (enabled || touched.isDue));
  const evaluation = new Evaluation(host, touched);
  // The rules run side by side, so that their reads share round trips to the database.
  const results = await Promise.all(rules.map((rule) => evaluation.run(rule)));
  const covered = new Map(results.map(({ rule, covered }) => [rule.rule_id, covered]));
  const subjectIds = new Set([...touched.subjectIds, ...results.flatMap((result) => [...result.covered])]);
  // A deleted rule has no result, so its Signals end on each subject that was judged whole.
  const covers = (ruleId: string, subjectId: number): boolean =>
    isInPlay(ruleId) && (covered.get(ruleId) ?? touched.subjectIds).has(subjectId);

  const { entries, snoozes } = reconcile(await loadRecord(host.view, results, { subjectIds, covers }), host.now);
  for (const { subjectId, until } of snoozes) host.recheck(subjectId, until);
  return entries;
}
