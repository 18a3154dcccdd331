import { type Predicate, satisfies } from "../../projections/read/predicate.js";
import type { QueryAnswer, SignalItem } from "../../protocol/answers/query.js";
import { invalidArgument } from "../../protocol/schema.js";
import { SEVERITIES, type Severity } from "../../protocol/signal.js";
import { shownEntriesAt } from "../../signals/entries.js";
import {
  readSignals,
  type SignalFilter,
  type SignalRow,
  type SignalTimes,
  UNRESOLVED,
  withTimes,
} from "../../signals/read.js";
import { tellSignals } from "../../signals/titles.js";
import type { Key } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import { formatTime } from "../../util/time.js";
import type { SectionContent } from "../page.js";
import { summariser, worstFirst } from "../present/signal.js";
import type { ToolContext } from "../tool.js";
import { checked, type Question, RowFields } from "./question.js";

const FIELDS = new RowFields<SignalRow & Partial<SignalTimes>>(
  {
    signal_id: (row) => row.signal_id,
    rule_id: (row) => row.rule_id,
    type: (row) => row.type,
    status: (row) => row.status,
    severity: (row) => row.severity,
    title: (row) => row.title,
    confidence: (row) => row.confidence,
    "subject.type": (row) => row.ref_type,
    "subject.id": (row) => row.ref_id,
    since: (row) => row.began_at || undefined,
    detected_at: (row) => row.detected_at,
    opened_at: (row) => row.opened_at,
    updated_at: (row) => row.updated_at,
  },
  "title",
);

/** Severities compare by rank, so that `gte warning` takes in `critical`. */
function byRank(test: Predicate): Predicate {
  if (test.field !== "severity" || test.op === "exists") return test;
  const rank = (name: unknown): number => {
    if (!SEVERITIES.includes(name as Severity))
      throw invalidArgument("where", `can compare severity only with ${SEVERITIES.join(", ")}`);
    return SEVERITIES.indexOf(name as Severity);
  };
  return { ...test, value: test.op === "in" ? (test.value as unknown[]).map(rank) : rank(test.value) };
}

/** Picks out the tests that SQL can make too, so that fewer rows are read. */
function narrowing(where: readonly Predicate[]): SignalFilter {
  const operand = (name: string, ...ops: string[]): unknown =>
    where.find(({ field, op }) => field === name && ops.includes(op))?.value;
  const [type, ruleId, updated] = [operand("type", "eq"), operand("rule_id", "eq"), operand("updated_at", "gt", "gte")];
  return {
    type: typeof type === "string" ? type : undefined,
    ruleId: typeof ruleId === "string" ? ruleId : undefined,
    updatedAfter: typeof updated === "number" ? updated - 1 : undefined,
  };
}

export async function querySignals(
  { view, page, now }: ToolContext<QueryAnswer>,
  asked: Question,
  after: Key | undefined,
): Promise<SectionContent<SignalItem>> {
  const { type, within, where } = checked(asked, FIELDS, now);
  const ofType: Predicate[] = type === undefined ? [] : [{ field: "type", op: "eq", value: type }];
  const question = { ...asked, where: [...where.map(byRank), ...ofType] };
  const onStatus = where.filter(({ field }) => field === "status");
  const statuses = [...UNRESOLVED, "resolved" as const].filter((status) =>
    onStatus.every((test) => satisfies(status, test)),
  );
  const isAboutTimes = [...where, asked.order_by].some(
    (test) => test?.field === "detected_at" || test?.field === "opened_at",
  );
  const isAboutTitles = asked.text !== undefined || [...where, asked.order_by].some((test) => test?.field === "title");
  // Titles are made for the reader, which costs reads, so only a question about them makes one for every Signal.
  const withTitles = async (found: SignalRow[]): Promise<SignalRow[]> => {
    if (!isAboutTitles) return found;
    const tell = await tellSignals(view, found, now);
    return found.map((row) => ({ ...row, title: tell(row).title }));
  };
  const keyOf = (row: SignalRow): Key => FIELDS.keyOf(row, question, worstFirst(row));
  // The default order sorts by status first. So we read one status at a time, and a page of open Signals need not read
  // all that were ever resolved.
  async function* rows(): AsyncGenerator<SignalRow[]> {
    for (const some of asked.order_by ? [statuses] : statuses.map((status) => [status])) {
      const found = await readSignals(view, { ...narrowing(question.where), within, statuses: some });
      const passing = FIELDS.filter(await withTitles(isAboutTimes ? await withTimes(view, found) : found), question);
      yield page.slice(passing, keyOf, after, page.limit + 1).items;
    }
  }
  const slice = await page.take(rows(), keyOf);
  const times = withTimes(view, slice.items);
  const [timed, summarise, entries] = await Promise.all([
    times,
    summariser({ view, now }, slice.items, times),
    shownEntriesAt(
      view,
      slice.items.map(({ pos }) => pos),
    ),
  ]);
  return slice.show(
    (row, index): SignalItem => ({
      ...summarise(row),
      rule_id: row.rule_id,
      change: entries.get(row.pos)?.change,
      detected_at: formatTime(required(timed[index], "a Signal").detected_at),
      updated_at: formatTime(row.updated_at),
    }),
  );
}
