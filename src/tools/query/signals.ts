import { type Predicate, satisfies } from "../../projections/predicate.js";
import { required } from "../../protocol/errors.js";
import type { Key } from "../../protocol/order.js";
import { invalidArgument } from "../../protocol/schema.js";
import { SEVERITIES, type Severity } from "../../protocol/signal.js";
import { formatTime } from "../../protocol/time.js";
import { readSignals, type SignalRow, type SignalTimes, UNRESOLVED, withTimes } from "../../signals/read.js";
import { shownEntriesAt } from "../../signals/transition.js";
import type { Section } from "../page.js";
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
    "subject.type": (row) => row.subject_type,
    "subject.id": (row) => row.subject_id,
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

export async function querySignals(
  { view, page, now }: ToolContext,
  asked: Question,
  after: Key | undefined,
): Promise<Omit<Section, "path">> {
  const { type, within, where } = checked(asked, FIELDS, now);
  const ofType: Predicate[] = type === undefined ? [] : [{ field: "type", op: "eq", value: type }];
  const question = { ...asked, where: [...where.map(byRank), ...ofType] };
  const onStatus = where.filter(({ field }) => field === "status");
  const statuses = [...UNRESOLVED, "resolved" as const].filter((status) =>
    onStatus.every((test) => satisfies(status, test)),
  );
  const equalled = (name: string): string | undefined =>
    question.where.flatMap(({ field, op, value }) =>
      field === name && op === "eq" && typeof value === "string" ? [value] : [],
    )[0];
  const found = await readSignals(view, { within, statuses, type: equalled("type"), ruleId: equalled("rule_id") });
  const isAboutTimes = [...where, asked.order_by].some(
    (test) => test?.field === "detected_at" || test?.field === "opened_at",
  );
  const rows = FIELDS.filter(isAboutTimes ? await withTimes(view, found) : found, question);
  const slice = page.slice(rows, (row) => FIELDS.keyOf(row, question, worstFirst(row)), after);
  const [timed, summarise, entries] = await Promise.all([
    withTimes(view, slice.items),
    summariser(view, slice.items),
    shownEntriesAt(
      view,
      slice.items.map(({ pos }) => pos),
    ),
  ]);
  return slice.show((row, index) => ({
    ...summarise(row),
    rule_id: row.rule_id,
    change: entries.get(row.pos)?.change,
    detected_at: formatTime(required(timed[index], "a Signal").detected_at),
    updated_at: formatTime(row.updated_at),
  }));
}
