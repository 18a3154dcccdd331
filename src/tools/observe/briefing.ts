import type { View } from "../../access/view.js";
import { type Extent, membersOf } from "../../projections/read/scope.js";
import { sourceSubjects } from "../../projections/read/sources.js";
import { isWorthWaking, type Severity } from "../../protocol/signal.js";
import { SOURCE_TYPE } from "../../protocol/vocabulary.js";
import {
  countSignals,
  readSignals,
  type SignalRow,
  severityOf,
  subjectsSignalled,
  UNRESOLVED,
} from "../../signals/read.js";
import { distinct } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";

export interface Briefing {
  /** These are the unresolved Signals. With `since`, they are only those that are news. */
  signals: SignalRow[];
  resolved: SignalRow[];
  /** These are the open Signals about stale sources, however old they are and whatever the scope. */
  stale: SignalRow[];
  openCount: number;
  quiet: boolean;
}

/** A Signal is news if it opened, got worse or came out of an acknowledgement after `since`. */
export function isNews(row: SignalRow, since: Micros): boolean {
  return row.severity > (row.severity_before ?? -1) || (row.status === "open" && (row.resumed_at ?? 0) > since);
}

export function worthWaking(rows: readonly SignalRow[], least?: Severity): SignalRow[] {
  return rows.filter((row) => isWorthWaking({ status: row.status, severity: severityOf(row) }, least));
}

function isStale({ ref_type, status }: SignalRow): boolean {
  return ref_type === SOURCE_TYPE && status === "open";
}

export async function readBriefing(
  view: View,
  scope: Extent | undefined,
  since: Micros | undefined,
): Promise<Briefing> {
  const unresolved = { statuses: UNRESOLVED };
  const endedSince = since === undefined ? [] : [{ statuses: ["resolved" as const], updatedAfter: since }];
  const [sources, members] = await Promise.all([
    sourceSubjects(view).then((all) => all.map(({ subjectId }) => subjectId)),
    scope && membersOf(view, scope, subjectsSignalled(view, unresolved, ...endedSince)),
  ]);
  const within = members && distinct([...members, ...sources]);
  const [stale, changed, openCount, ended = []] = await Promise.all([
    readSignals(view, { within: sources, since, statuses: ["open"] }),
    // A Signal can only be news if it was updated after `since`, so the others need not be read.
    readSignals(view, { ...unresolved, within, since, updatedAfter: since }),
    since === undefined ? undefined : countSignals(view, { ...unresolved, within }),
    ...endedSince.map((filter) => readSignals(view, { ...filter, within, since })),
  ]);
  const signals = changed.filter((row) => !isStale(row) && (since === undefined || isNews(row, since)));
  return {
    signals,
    // An episode that both opened and ended since then is not news.
    resolved: ended.filter(({ status_before }) => status_before && status_before !== "resolved"),
    stale,
    openCount: openCount ?? changed.length,
    quiet: stale.length === 0 && worthWaking(signals).length === 0,
  };
}
