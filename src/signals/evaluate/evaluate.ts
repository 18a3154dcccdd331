import type { Reader } from "../../access/policy.js";
import type { View } from "../../access/view.js";
import { calendarOf } from "../../measures/calendar.js";
import { remembered } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import type { ConditionContext } from "../conditions/condition.js";
import type { Finding } from "../lifecycle/propose.js";
import { type Judgement, reconcile } from "../lifecycle/reconcile.js";
import type { Rule } from "../rule.js";
import { conditionOf, readerOf } from "../stored-rules.js";
import { type Concern, Targeting } from "./targets.js";
import type { Touched } from "./touched.js";

export interface EvaluationHost {
  /** The runtime's own. */
  view: View;
  viewAs(reader: Reader): Promise<View>;
  rules: readonly Rule[];
  now: Micros;
  /** Has all of a subject's Signals judged then, unless they are to be sooner. */
  recheck(subjectId: number, at: Micros): void;
}

interface RuleResult {
  findings: Finding[];
  /** The subjects on which a Signal without a finding has lost its grounds. */
  covered: ReadonlySet<number>;
}

/** One set of changes before the rules. They share what they read. */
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

  async hear(rule: Rule): Promise<RuleResult> {
    const { host, touched, targeting } = this;
    const condition = conditionOf(rule, host.view.settings);
    const concern = await targeting.concernOf(rule, condition);
    if (condition.isDeferred && !touched.isDue) {
      this.defer(concern);
      return { findings: [], covered: new Set() };
    }
    const covered = new Set([...touched.subjectIds, ...concern.subjects.map(({ subjectId }) => subjectId)]);
    if (concern.subjects.length + concern.series.length === 0) return { findings: [], covered };

    const context = await this.contextOf(readerOf(rule));
    const targets = await targeting.targetsOf(rule, concern, context.view);
    const verdicts = targets.length > 0 ? await condition.judge(targets, context) : [];
    const findings = targets.map((target, index) => {
      const verdict = verdicts[index];
      if (verdict?.recheckAt !== undefined) host.recheck(target.about.subjectId, verdict.recheckAt);
      return { rule, target, verdict, seriesKey: target.series[0]?.key ?? 0 };
    });
    return { findings, covered };
  }

  /** A deferred rule counts whole days, so today's facts can wait for the end of the day. */
  private defer({ subjects, series }: Concern): void {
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

/** Asks each rule about what was touched, and gives the log entries that bring the record up to date. */
export async function judge(host: EvaluationHost, touched: Touched): Promise<Judgement[]> {
  const isInPlay = (ruleId: string): boolean => (touched.onlyRule ?? ruleId) === ruleId;
  // Switching a rule off judges every subject, which ends its Signals.
  const rules = host.rules.filter(({ rule_id, enabled }) => isInPlay(rule_id) && (enabled || touched.isDue));
  const evaluation = new Evaluation(host, touched);
  // Side by side, so that their reads share round trips.
  const results = await Promise.all(rules.map((rule) => evaluation.hear(rule)));
  const covered = new Map(rules.map(({ rule_id }, index) => [rule_id, results[index]?.covered]));
  // Of a rule that is gone, every Signal on a subject that is judged whole has lost its grounds.
  const isCovered = (ruleId: string, subjectId: number): boolean =>
    isInPlay(ruleId) && (covered.get(ruleId) ?? touched.subjectIds).has(subjectId);
  const subjectIds = new Set([...touched.subjectIds, ...results.flatMap((result) => [...result.covered])]);
  return reconcile(
    host,
    results.flatMap(({ findings }) => findings),
    { subjectIds, isCovered },
  );
}
