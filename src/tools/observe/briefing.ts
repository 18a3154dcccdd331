import type { View } from "../../access/view.js";
import { sourceSubjects } from "../../projections/sources.js";
import { SEVERITIES } from "../../protocol/signal.js";
import type { Micros } from "../../protocol/time.js";
import { TYPE } from "../../protocol/vocabulary.js";
import { readSignals, type SignalRow, UNRESOLVED } from "../../signals/read.js";

export interface Briefing {
  /** Unresolved, or with `since` just those that are news. */
  signals: SignalRow[];
  resolved: SignalRow[];
  /** Unacknowledged, old or new, and whatever the scope. */
  stale: SignalRow[];
  openCount: number;
  quiet: boolean;
}

/** It opened, got worse or came out of an acknowledgement after `since`. */
export function isNews(row: SignalRow, since: Micros): boolean {
  return row.severity > (row.severity_before ?? -1) || (row.status === "open" && (row.resumed_at ?? 0) > since);
}

function isAboutSource({ subject_type }: SignalRow): boolean {
  return subject_type === TYPE.source;
}

async function withSources(view: View, within: readonly number[]): Promise<number[]> {
  return [...new Set([...within, ...(await sourceSubjects(view)).map(({ subject }) => subject)])];
}

export async function readBriefing(
  view: View,
  scope: readonly number[] | undefined,
  since: Micros | undefined,
): Promise<Briefing> {
  const within = scope && (await withSources(view, scope));
  const [standing, ended] = await Promise.all([
    readSignals(view, { within, since, statuses: UNRESOLVED }),
    since === undefined ? [] : readSignals(view, { within, since, statuses: ["resolved"], updatedAfter: since }),
  ]);
  const stale = standing.filter((row) => isAboutSource(row) && row.status === "open");
  const signals = standing.filter((row) => !stale.includes(row) && (since === undefined || isNews(row, since)));
  return {
    signals,
    // An episode that both opened and ended since then is not news.
    resolved: ended.filter(({ status_before }) => status_before && status_before !== "resolved"),
    stale,
    openCount: standing.length,
    quiet:
      stale.length === 0 &&
      !signals.some((row) => row.status === "open" && row.severity >= SEVERITIES.indexOf("warning")),
  };
}
