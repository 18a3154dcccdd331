import type { View } from "../../access/view.js";
import { BoundRows, ints, lookUp, raw, sql } from "../../db/sql.js";
import { plainRef } from "../../protocol/refs.js";
import { SEVERITIES } from "../../protocol/signal.js";
import { distinct } from "../../util/collections.js";
import { canonicalJson, digest } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import type { SignalEntry } from "./entry.js";
import { endedBecause, factsBehind, type Statement } from "./entry.js";
import { accessKey, loadEvidenceAccess, signalEntriesAt } from "./project.js";
import { type Finding, propose } from "./propose.js";

export interface Judgement {
  entry: SignalEntry;
  subjectId: number;
}

interface Recorded {
  subjectId: number;
  signal_id: string;
  rule_id: string;
  seriesKey: number;
  status: string;
  episode: number;
  pos: number;
}

interface Coverage {
  subjectIds: ReadonlySet<number>;
  isCovered(ruleId: string, subjectId: number): boolean;
}

interface Clerk {
  view: View;
  now: Micros;
  recheck(subjectId: number, at: Micros): void;
}

function signalIdOf({ rule, target: { about }, seriesKey }: Finding): string {
  return `sig_${digest(JSON.stringify([rule.rule_id, about.type, about.id, seriesKey]), 16)}`;
}

function keyOf(subjectId: number, ruleId: string, seriesKey: number): string {
  return `${subjectId} ${seriesKey} ${ruleId}`;
}

/** The Signals of the findings' own series, and all Signals of the covered subjects. */
async function readRecorded(
  view: View,
  findings: readonly Finding[],
  { subjectIds }: Coverage,
): Promise<Map<string, Recorded>> {
  const columns = raw(
    `g.subject AS "subjectId", g.signal_id, g.rule_id, g.series AS "seriesKey", g.status, g.episode, g.pos`,
  );
  const pairs = findings.flatMap(({ target: { about }, seriesKey }) =>
    subjectIds.has(about.subjectId) ? [] : [[`${about.subjectId} ${seriesKey}`, [about.subjectId, seriesKey]] as const],
  );
  const keys = new BoundRows({ subject: "int", series: "int" }, [...new Map(pairs).values()]);
  const rows = await view.all<Recorded>(sql`
    SELECT ${columns} FROM ${keys} w ${lookUp("signals", "g", sql`${view.live("g")} AND g.subject = w.subject AND g.series = w.series`)}
    UNION ALL
    SELECT ${columns} FROM ${ints(subjectIds)} w ${lookUp("signals", "g", sql`${view.live("g")} AND g.subject = w.value`)}`);
  return new Map(rows.map((row) => [keyOf(row.subjectId, row.rule_id, row.seriesKey), row]));
}

/** An acknowledgement lasts until the episode ends, the severity rises or its time is up. */
function keepingAck(
  statement: Statement,
  { ack }: SignalEntry,
  now: Micros,
): Statement & Pick<SignalEntry, "ack" | "event"> {
  if (!ack || statement.status === "resolved") return statement;
  const hasLapsed =
    (ack.until ?? Number.POSITIVE_INFINITY) <= now ||
    SEVERITIES.indexOf(statement.rule.severity) > SEVERITIES.indexOf(ack.severity);
  return hasLapsed ? { ...statement, event: "resumed" } : { ...statement, status: "acknowledged", ack };
}

/** Keeps one fact of the basis for each (subject, policy) pair that the evidence does not have already. */
function trimBasis(entry: SignalEntry, pairOf: (id: string) => string): SignalEntry {
  if (entry.basis.length === 0) return entry;

  const seen = new Set(entry.evidence.map(pairOf));
  return { ...entry, basis: entry.basis.filter((id) => !seen.has(pairOf(id)) && seen.add(pairOf(id))) };
}

function sameStatement(a: SignalEntry, b: SignalEntry): boolean {
  const said = (entry: SignalEntry): string =>
    canonicalJson({ ...entry, revision: undefined, event: undefined, note: undefined });
  return a.status === b.status && a.description === b.description && said(a) === said(b);
}

/** Compares findings with what is recorded, and gives the log entries that close the gap. */
export async function reconcile(
  { view, now, recheck }: Clerk,
  findings: readonly Finding[],
  coverage: Coverage,
): Promise<Judgement[]> {
  if (findings.length + coverage.subjectIds.size === 0) return [];
  const recorded = await readRecorded(view, findings, coverage);
  const recordOf = ({ target, rule, seriesKey }: Finding): Recorded | undefined =>
    recorded.get(keyOf(target.about.subjectId, rule.rule_id, seriesKey));
  const isOpen = (record: Recorded | undefined): boolean => record !== undefined && record.status !== "resolved";
  const inPlay = findings.filter((finding) => finding.verdict?.holds || isOpen(recordOf(finding)));
  const judged = new Set(inPlay.map(recordOf));
  const orphans = [...recorded.values()].filter(
    (record) => isOpen(record) && !judged.has(record) && coverage.isCovered(record.rule_id, record.subjectId),
  );
  if (inPlay.length + orphans.length === 0) return [];

  const [statements, entries] = await Promise.all([
    propose(view, inPlay),
    signalEntriesAt(
      view,
      [...judged, ...orphans].flatMap((record) => (record && isOpen(record) ? [record.pos] : [])),
    ),
  ]);
  const drafts = [
    ...inPlay.map((finding, index) => {
      const { about } = finding.target;
      const record = recordOf(finding);
      const identity = {
        signal_id: record?.signal_id ?? signalIdOf(finding),
        subject: plainRef(about),
        series: finding.seriesKey,
      };
      return { identity, subjectId: about.subjectId, record, statement: statements[index] as Statement };
    }),
    ...orphans.map((record) => {
      const { signal_id, subject, series, rule } = entries.get(record.pos) as SignalEntry;
      const statement = endedBecause("Its rule is gone, is disabled or no longer applies here.", rule, []);
      return { identity: { signal_id, subject, series }, subjectId: record.subjectId, record, statement };
    }),
  ];
  const changes = drafts.flatMap(({ identity, subjectId, record, statement }) => {
    const open = record && entries.get(record.pos);
    if (!open && statement.status === "resolved") return [];
    const entry: SignalEntry = {
      ...identity,
      episode: open?.episode ?? (record?.episode ?? 0) + 1,
      revision: false,
      ...(open ? keepingAck(statement, open, now) : statement),
    };
    // That a Signal ended tells that there was one, so its end is only for those who could see it.
    if (open && entry.status === "resolved") entry.basis = [...entry.basis, ...factsBehind(open)];
    if (entry.ack?.until !== undefined) recheck(subjectId, entry.ack.until);
    return open && sameStatement(open, entry) ? [] : [{ entry, subjectId, open }];
  });

  const toCompare = changes.filter(({ entry, open }) => entry.basis.length > 0 || open?.status === entry.status);
  const accessOf = await loadEvidenceAccess(
    view,
    toCompare.flatMap(({ entry, open }) => [...factsBehind(entry), ...factsBehind(open ?? entry)]),
  );
  const pairOf = (id: string): string => accessKey(accessOf(id));
  const standingOf = (entry: SignalEntry): string =>
    [entry.rule.severity, ...distinct(factsBehind(entry).map(pairOf)).sort()].join();
  return changes.flatMap(({ entry: untrimmed, subjectId, open }) => {
    const entry = trimBasis(untrimmed, pairOf);
    if (open && sameStatement(open, entry)) return [];
    return [
      {
        entry: { ...entry, revision: open?.status === entry.status && standingOf(open) === standingOf(entry) },
        subjectId,
      },
    ];
  });
}
