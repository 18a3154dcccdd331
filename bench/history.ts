import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

export const HISTORY_TEAMS = ["cue", "vpp", "netconf"];

/** One line of a team's Gerrit record. `actor` is empty for a bot. */
export interface HistoryLine {
  at: number;
  change: string;
  actor: string;
  event: string;
  detail: string;
}

/** The records are not the project's to keep, so they are read from SENSUS_HISTORY or from beside the checkout. */
export function readHistory(team: string): HistoryLine[] | undefined {
  const path = join(process.env.SENSUS_HISTORY ?? join(import.meta.dirname, "../../shared/history"), `${team}.csv.gz`);
  if (!existsSync(path)) return undefined;
  const [, ...lines] = gunzipSync(readFileSync(path)).toString().trim().split(/\r?\n/);
  return lines.map((line) => {
    const [at, change, actor, event, detail] = line.split(",");
    return { at: Date.parse(at), change, actor, event, detail };
  });
}

const TYPES: Record<string, string> = {
  opened: "change_opened",
  ready: "review_requested",
  drafted: "change_drafted",
  pushed: "change_pushed",
  replied: "author_replied",
  reviewer_asked: "reviewer_requested",
  reviewed: "review_completed",
  ci_passed: "pipeline_finished",
  ci_failed: "pipeline_finished",
  merged: "change_merged",
  closed: "change_closed",
  reopened: "change_reopened",
};

/** The `data` of the event that a line stands for, if it stands for one. */
export function eventOf({ actor, event, detail }: HistoryLine) {
  if (!TYPES[event]) return undefined;
  const person = (id: string) => (id ? { type: "person", id } : undefined);
  const [commit] = detail.split(" ");
  const attributes = {
    pushed: { commit },
    reviewed: { verdict: detail },
    ci_passed: { result: "success", commit },
    ci_failed: { result: "failure", commit },
  }[event];
  return {
    type: `software.${TYPES[event]}`,
    actor: person(actor),
    object: event === "reviewer_asked" ? person(detail) : undefined,
    attributes,
  };
}
