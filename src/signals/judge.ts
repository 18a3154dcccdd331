import type { Reader } from "../access/policy.js";
import type { View } from "../access/view.js";
import type { Rule } from "../protocol/rule.js";
import type { Micros } from "../protocol/time.js";
import { calendarOf } from "./calendar.js";
import type { Finding } from "./propose.js";
import { type Judgement, reconcile } from "./reconcile.js";
import { conditionOf, readerOf } from "./rules.js";
import { Targeting } from "./targets.js";
import type { Touched } from "./touched.js";

export interface Court {
  /** The runtime's own. */
  view: View;
  viewAs(reader: Reader): Promise<View>;
  rules: readonly Rule[];
  now: Micros;
  /** Has all of a subject's Signals judged then, unless they are to be sooner. */
  recheck(subject: number, at: Micros): void;
}

/** Asks each rule about what was touched, and gives the log entries that bring the record up to date. */
export async function judge(court: Court, touched: Touched): Promise<Judgement[]> {
  const { view, now } = court;
  const calendar = calendarOf(view.terms.settings);
  const targeting = new Targeting(view, touched);
  const findings: Finding[] = [];
  /** For each rule, the subjects on which a Signal without a finding has lost its grounds. */
  const covered = new Map<string, Set<number>>();

  for (const rule of court.rules.filter(({ rule_id }) => (touched.onlyRule ?? rule_id) === rule_id)) {
    // Switching a rule off judges every subject, which ends its Signals.
    if (!rule.enabled && !touched.isDue) continue;
    const condition = conditionOf(rule, view.terms.settings);
    const concern = await targeting.concernOf(rule, condition);
    if (condition.isDeferred && !touched.isDue) {
      // It counts whole days, so today's facts can wait for the end of the day.
      const today = calendar.dayNumber(now);
      const tomorrow = calendar.startOfDay(today + 1, now);
      for (const { subject } of [...concern.subjects, ...concern.series]) {
        court.recheck(subject, touched.earliest < calendar.startOfDay(today, now) ? now : tomorrow);
      }
      covered.set(rule.rule_id, new Set());
      continue;
    }
    covered.set(rule.rule_id, new Set([...touched.subjects, ...concern.subjects.map(({ subject }) => subject)]));
    if (concern.subjects.length + concern.series.length === 0) continue;

    const reader = readerOf(rule);
    const ruleView = reader ? await court.viewAs(reader) : view;
    const targets = await targeting.targetsOf(rule, concern, ruleView);
    const verdicts = targets.length > 0 ? await condition.judge(targets, { view: ruleView, now, calendar }) : [];
    for (const [index, target] of targets.entries()) {
      const verdict = verdicts[index];
      if (verdict?.recheckAt !== undefined) court.recheck(target.about.subject, verdict.recheckAt);
      findings.push({ rule, target, verdict, series: target.series[0]?.key ?? 0 });
    }
  }
  // Of a rule that is gone, every Signal on a subject that is judged whole has lost its grounds.
  const isCovered = (ruleId: string, subject: number): boolean =>
    (touched.onlyRule ?? ruleId) === ruleId && (covered.get(ruleId) ?? touched.subjects).has(subject);
  const subjects = new Set([...touched.subjects, ...[...covered.values()].flatMap((some) => [...some])]);
  return reconcile(court, findings, { subjects, isCovered });
}
