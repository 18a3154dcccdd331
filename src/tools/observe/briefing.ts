import type { View } from "../../access/view.js";
import { compareKeys, groupBy, type Key } from "../../protocol/order.js";
import { SEVERITIES } from "../../protocol/signal.js";
import type { Micros } from "../../protocol/time.js";
import { readSignals, type SignalRow, UNRESOLVED } from "../../signals/read.js";
import type { Page, Section } from "../page.js";
import { summariser, worstFirst } from "../present/signal.js";

/** More Signals than this of one rule become one item. */
const FOLD_ABOVE = 5;
const EXAMPLES = 3;

export interface Briefing {
  /** Unresolved, or with `since` just those that are news. */
  signals: SignalRow[];
  resolved: SignalRow[];
  openCount: number;
  quiet: boolean;
}

export async function readBriefing(
  view: View,
  within: readonly number[] | undefined,
  since: Micros | undefined,
): Promise<Briefing> {
  const [standing, ended] = await Promise.all([
    readSignals(view, { within, since, statuses: UNRESOLVED }),
    since === undefined ? [] : readSignals(view, { within, since, statuses: ["resolved"], updatedAfter: since }),
  ]);
  const signals = since === undefined ? standing : standing.filter((row) => row.severity > (row.severity_before ?? -1));
  return {
    signals,
    // An episode that both opened and ended since then is not news.
    resolved: ended.filter(({ status_before }) => status_before && status_before !== "resolved"),
    openCount: standing.length,
    quiet: !signals.some((row) => row.status === "open" && row.severity >= SEVERITIES.indexOf("warning")),
  };
}

type Group = [SignalRow, ...SignalRow[]];

function fold(rows: readonly SignalRow[]): Group[] {
  const sorted = rows.toSorted((a, b) => compareKeys(worstFirst(a), worstFirst(b)));
  const byRule = groupBy(sorted, (row) => `${row.status} ${row.severity} ${row.rule_id}`);
  return [...byRule.values()].flatMap((group) =>
    group.length > FOLD_ABOVE ? [group] : group.map((row): Group => [row]),
  );
}

/** A folded item sorts after every id, so a group that shrinks between two pages is not shown again. */
function groupKey(group: Group): Key {
  return group.length > 1 ? worstFirst({ ...group[0], signal_id: "~" }) : worstFirst(group[0]);
}

export function signalSection(view: View, page: Page, path: string, rows: readonly SignalRow[]): Promise<Section[]> {
  return page.section(path, async (after) => {
    const slice = page.slice(fold(rows), groupKey, after);
    const summarise = await summariser(
      view,
      slice.items.flatMap((group) => group.slice(0, EXAMPLES)),
    );
    const shown = slice.show((group) => {
      const first = summarise(group[0]);
      if (group.length === 1) return first;
      const { type, severity, status, confidence } = first;
      const examples = group
        .slice(0, EXAMPLES)
        .map(summarise)
        .map(({ signal_id, title, subject, subject_name }) => ({ signal_id, title, subject, subject_name }));
      return { type, severity, status, rule_id: group[0].rule_id, count: group.length, confidence, examples };
    });
    return { ...shown, urgent: path === "signals" };
  });
}
