import type { Reader } from "../../access/policy.js";
import type { View } from "../../access/view.js";
import { calendarOf } from "../../measures/calendar.js";
import { remembered } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import type { Situation } from "../conditions/condition.js";
import type { Finding } from "../lifecycle/propose.js";
import { type Judgement, reconcile } from "../lifecycle/reconcile.js";
import type { Rule } from "../rule.js";
import { conditionOf, readerOf } from "../stored-rules.js";
import { type Concern, Targeting } from "./targets.js";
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

interface Hearing {
  findings: Finding[];
  /** The subjects on which a Signal without a finding has lost its grounds. */
  covered: ReadonlySet<number>;
}

/** One set of changes before the rules. They share what they read. */
class Sitting {
  private readonly targeting: Targeting;
  private readonly own: Situation;
  private readonly asReaders = new Map<string, Promise<Situation>>();

  constructor(
    private readonly court: Court,
    private readonly touched: Touched,
  ) {
    const { view, now } = court;
    this.targeting = new Targeting(view, touched);
    this.own = { view, now, calendar: calendarOf(view.terms.settings) };
  }

  async hear(rule: Rule): Promise<Hearing> {
    const { court, touched, targeting } = this;
    const condition = conditionOf(rule, court.view.terms.settings);
    const concern = await targeting.concernOf(rule, condition);
    if (condition.isDeferred && !touched.isDue) {
      this.defer(concern);
      return { findings: [], covered: new Set() };
    }
    const covered = new Set([...touched.subjects, ...concern.subjects.map(({ subject }) => subject)]);
    if (concern.subjects.length + concern.series.length === 0) return { findings: [], covered };

    const situation = await this.situationOf(readerOf(rule));
    const targets = await targeting.targetsOf(rule, concern, situation.view);
    const verdicts = targets.length > 0 ? await condition.judge(targets, situation) : [];
    const findings = targets.map((target, index) => {
      const verdict = verdicts[index];
      if (verdict?.recheckAt !== undefined) court.recheck(target.about.subject, verdict.recheckAt);
      return { rule, target, verdict, series: target.series[0]?.key ?? 0 };
    });
    return { findings, covered };
  }

  /** A deferred rule counts whole days, so today's facts can wait for the end of the day. */
  private defer({ subjects, series }: Concern): void {
    if (subjects.length + series.length === 0) return;
    const { now, calendar } = this.own;
    const today = calendar.dayNumber(now);
    const at = this.touched.earliest < calendar.startOfDay(today, now) ? now : calendar.startOfDay(today + 1, now);
    for (const { subject } of [...subjects, ...series]) this.court.recheck(subject, at);
  }

  private async situationOf(reader: Reader | undefined): Promise<Situation> {
    if (!reader) return this.own;
    return remembered(this.asReaders, JSON.stringify(reader), async () => ({
      ...this.own,
      view: await this.court.viewAs(reader),
    }));
  }
}

/** Asks each rule about what was touched, and gives the log entries that bring the record up to date. */
export async function judge(court: Court, touched: Touched): Promise<Judgement[]> {
  const isInPlay = (ruleId: string): boolean => (touched.onlyRule ?? ruleId) === ruleId;
  // Switching a rule off judges every subject, which ends its Signals.
  const rules = court.rules.filter(({ rule_id, enabled }) => isInPlay(rule_id) && (enabled || touched.isDue));
  const sitting = new Sitting(court, touched);
  // Side by side, so that their reads share round trips.
  const hearings = await Promise.all(rules.map((rule) => sitting.hear(rule)));
  const covered = new Map(rules.map(({ rule_id }, index) => [rule_id, hearings[index]?.covered]));
  // Of a rule that is gone, every Signal on a subject that is judged whole has lost its grounds.
  const isCovered = (ruleId: string, subject: number): boolean =>
    isInPlay(ruleId) && (covered.get(ruleId) ?? touched.subjects).has(subject);
  const subjects = new Set([...touched.subjects, ...hearings.flatMap((hearing) => [...hearing.covered])]);
  return reconcile(
    court,
    hearings.flatMap(({ findings }) => findings),
    { subjects, isCovered },
  );
}
