import type { View } from "../access/view.js";
import { BoundRows, ints, lookUp, raw, sql } from "../db/sql.js";
import { type Claim, claimedValue, reportIn, SLOT } from "../projections/claim.js";
import { assembleFields, readClaims } from "../projections/entities.js";
import { observationIdsAt } from "../projections/facts.js";
import type { Series } from "../projections/fold.js";
import { newestSamples, readSeries, type Sample, seriesId } from "../projections/samples.js";
import { type Subject, subjectsAt } from "../projections/subjects.js";
import { canonicalJson, digest } from "../protocol/json.js";
import { distinct, groupBy } from "../protocol/order.js";
import { plainRef } from "../protocol/refs.js";
import type { Rule } from "../protocol/rule.js";
import type { Verdict } from "./conditions/condition.js";
import { appliesTo, conditionOf } from "./rules.js";
import { endedBecause, fromVerdict, type Statement } from "./statement.js";
import { loadGuards, type SignalEntry, signalEntriesAt } from "./transition.js";

/** What may have changed since the last verdicts. */
export interface Touched {
  /** Series that got a sample. */
  series: Map<string, { about: Subject; series: Series }>;
  /** Subjects of which every series and every Signal is to be judged. */
  subjects: Set<number>;
  /** Leaves the Signals of other rules alone. */
  onlyRule?: string | undefined;
}

export interface Judgement {
  entry: SignalEntry;
  subject: number;
}

/** One rule on one series. */
interface Target {
  signalId: string;
  rule: Rule;
  about: Subject;
  series: Series;
}

interface Finding extends Target {
  samples: Sample[];
  verdict: Verdict | undefined;
}

interface Recorded {
  subject: number;
  signal_id: string;
  rule_id: string;
  status: string;
  episode: number;
  pos: number;
}

type Proposal = Pick<SignalEntry, "signal_id" | "subject" | "series"> & { subjectId: number; statement: Statement };

async function findTargets(view: View, rules: readonly Rule[], touched: Touched): Promise<Target[]> {
  const candidates = new Map(touched.series);
  if (touched.subjects.size > 0 && rules.length > 0) {
    const found = groupBy(await readSeries(view, [...touched.subjects]), ({ subject }) => subject);
    for (const about of await subjectsAt(view, found.keys())) {
      for (const series of found.get(about.subject) ?? []) candidates.set(seriesId(series), { about, series });
    }
  }
  return [...candidates.values()].flatMap(({ about, series }) =>
    rules
      .filter((rule) => appliesTo(rule, about.type, series))
      .map((rule) => {
        const signalId = `sig_${digest(JSON.stringify([rule.rule_id, about.type, about.id, series.key]), 16)}`;
        return { signalId, rule, about, series };
      }),
  );
}

async function evaluate(view: View, targets: readonly Target[]): Promise<Finding[]> {
  const series = distinct(targets.map((target) => target.series));
  const most = targets.reduce((count, { rule }) => Math.max(count, conditionOf(rule).needs), 1);
  const newest = await newestSamples(view, series, most);
  const samplesOf = new Map(series.map((one, index) => [one, newest[index]]));
  return targets.map((target) => {
    const { needs, judge } = conditionOf(target.rule);
    const samples = samplesOf.get(target.series)?.slice(0, needs) ?? [];
    const values = samples.map(({ value }) => value) as [number, ...number[]];
    return { ...target, samples, verdict: samples.length === needs ? judge(values, target.series.unit) : undefined };
  });
}

async function readRecorded(view: View, targets: readonly Target[], touched: Touched): Promise<Map<string, Recorded>> {
  const columns = raw("g.subject, g.signal_id, g.rule_id, g.status, g.episode, g.pos");
  const keys = new BoundRows(
    { subject: "int", id: "text" },
    targets.map(({ about, signalId }) => [about.subject, signalId]),
  );
  const rows = await view.all<Recorded>(sql`
    SELECT ${columns} FROM ${keys} w
    ${lookUp("signals", "g", sql`${view.live("g")} AND g.subject = w.subject AND g.signal_id = w.id`)}
    UNION ALL
    SELECT ${columns} FROM ${ints(touched.subjects)} w
    ${lookUp("signals", "g", sql`${view.live("g")} AND g.subject = w.value`)}`);
  const inPlay = rows.filter(({ rule_id }) => (touched.onlyRule ?? rule_id) === rule_id);
  return new Map(inPlay.map((row) => [row.signal_id, row]));
}

/** What decides the lifecycle of each subject that anyone calls deleted. */
async function readDeletions(
  view: View,
  subjects: readonly number[],
): Promise<Map<number, { lifecycle: Claim | undefined; returnedBy: Claim | undefined }>> {
  const claims = await readClaims(view, subjects, SLOT.lifecycle, SLOT.reported);
  const fieldsOf = assembleFields(view, claims);
  const deletions = claims.filter((claim) => claim.slot === SLOT.lifecycle && claimedValue(claim) === "deleted");
  return new Map(
    deletions.map(({ subject }) => [
      subject,
      { lifecycle: fieldsOf(subject).ranking("lifecycle")?.[0], returnedBy: fieldsOf(subject).returnedBy },
    ]),
  );
}

async function propose(view: View, findings: readonly Finding[]): Promise<Proposal[]> {
  const lifecycles = await readDeletions(
    view,
    findings.map(({ about }) => about.subject),
  );
  const cited = [
    ...findings.flatMap(({ samples }) => samples),
    ...Array.from(lifecycles.values(), ({ lifecycle }) => lifecycle),
  ];
  const idAt = await observationIdsAt(
    view,
    cited.flatMap((fact) => fact?.pos ?? []),
  );
  return findings.map(({ signalId, rule, about, series, samples, verdict }) => {
    const { lifecycle, returnedBy } = lifecycles.get(about.subject) ?? {};
    // Also when it overrules a deletion: an open Signal would tell those who see only the deletion that it is over.
    const deciding = [...(lifecycle ? [idAt(lifecycle.pos)] : []), ...(returnedBy ? [reportIn(returnedBy)[0]] : [])];
    const evidence = samples.map(({ pos }) => idAt(pos)).reverse();
    let statement = endedBecause("The series has too few samples to judge.", rule, evidence);
    if (claimedValue(lifecycle) === "deleted") statement = endedBecause("Its subject was deleted.", rule, deciding);
    else if (verdict) statement = fromVerdict(rule, series, verdict, evidence, deciding);
    return { signal_id: signalId, subject: plainRef(about), subjectId: about.subject, series: series.key, statement };
  });
}

function withoutRule(subjectId: number, { signal_id, subject, series, rule }: SignalEntry): Proposal {
  const statement = endedBecause("Its rule was deleted, disabled or no longer applies.", rule, []);
  return { signal_id, subject, subjectId, series, statement };
}

/** Compares what the rules say now with what is recorded, and gives the log entries that close the gap. */
export async function judge(view: View, allRules: readonly Rule[], touched: Touched): Promise<Judgement[]> {
  const rules = allRules.filter(({ rule_id }) => (touched.onlyRule ?? rule_id) === rule_id);
  const targets = await findTargets(view, rules, touched);
  if (targets.length === 0 && touched.subjects.size === 0) return [];
  const [findings, recorded] = await Promise.all([evaluate(view, targets), readRecorded(view, targets, touched)]);

  const standing = [...recorded.values()].filter(({ status }) => status !== "resolved");
  const entries = await signalEntriesAt(
    view,
    standing.map(({ pos }) => pos),
  );
  const openEntry = (signalId: string): SignalEntry | undefined => entries.get(recorded.get(signalId)?.pos ?? 0);
  const judged = new Set(targets.map(({ signalId }) => signalId));
  const orphans = standing.flatMap(({ signal_id, subject }) => {
    const entry = judged.has(signal_id) ? undefined : openEntry(signal_id);
    return entry ? [withoutRule(subject, entry)] : [];
  });
  const proposals = await propose(
    view,
    findings.filter(({ verdict, signalId }) => verdict?.holds || openEntry(signalId)),
  );

  const changes = [...proposals, ...orphans].flatMap(({ statement, subjectId, ...identity }) => {
    const open = openEntry(identity.signal_id);
    if (!open && statement.status === "resolved") return [];
    // That a Signal ended tells that there was one, so its end is only for those who could see it.
    const basis =
      open && statement.status === "resolved" ? distinct([...statement.basis, ...open.basis]) : statement.basis;
    const episode = open?.episode ?? (recorded.get(identity.signal_id)?.episode ?? 0) + 1;
    const entry: SignalEntry = { ...identity, episode, revision: open?.revision ?? false, ...statement, basis };
    return open && canonicalJson(open) === canonicalJson(entry) ? [] : [{ entry, subject: subjectId, open }];
  });
  if (changes.length === 0) return [];

  const guardsOf = await loadGuards(
    view,
    changes.flatMap(({ entry, open }) => [...entry.basis, ...(open?.basis ?? [])]),
  );
  const standingOf = ({ status, rule, basis }: SignalEntry): string =>
    JSON.stringify([status, rule.severity, guardsOf(basis)]);
  return changes.map(({ entry, subject, open }) => {
    const revision = open !== undefined && standingOf(open) === standingOf(entry);
    return { entry: { ...entry, revision }, subject };
  });
}
