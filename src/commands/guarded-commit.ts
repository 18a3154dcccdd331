import { sourceKey } from "../access/policy.js";
import { type CommitGuard, versionOf } from "../protocol/checkpoint.js";
import { SensusError } from "../protocol/errors.js";
import type { SourceRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";
import { groupBy } from "../util/collections.js";
import type { Micros } from "../util/time.js";
import { appendFacts, type Outcome, type Submission } from "./append.js";
import { readCheckpoints, writeCheckpoints } from "./checkpoints.js";
import { logKeyOf } from "./log-keys.js";
import { redatedFacts } from "./redate.js";

export interface GuardedRequest extends Omit<CommitGuard, "redate_to"> {
  submissions: readonly Submission[];
  redateTo: Micros | undefined;
  /** The text that will be stored, whose length bounds a shared transaction. */
  body: string;
}

/** No value has this version, so whoever expected one finds that it has changed. */
const CHANGED = "changed";

function nameOf(source: SourceRef, key: string): string {
  return sourceKey(source) + key;
}

async function readVersions(commit: Commit, requests: readonly GuardedRequest[]): Promise<Map<string, string | null>> {
  const versions = new Map<string, string | null>();
  for (const group of groupBy(requests, ({ source }) => sourceKey(source)).values()) {
    const [{ source }] = group;
    const keys = group.flatMap(({ expect }) => expect.map(({ key }) => key));
    if (keys.length === 0) continue;
    for (const { key, value } of (await readCheckpoints(commit.view, { source, keys })).checkpoints)
      versions.set(nameOf(source, key), versionOf(value));
  }
  return versions;
}

/**
 * Stores each request's facts and checkpoints, as if one request after another, and gives its facts' outcomes. A request
 * that expects a checkpoint which has changed stores nothing and has no outcomes. It does not fail the transaction, so
 * any number of requests can share one.
 */
export async function commitGuarded(
  commit: Commit,
  requests: readonly GuardedRequest[],
): Promise<(Outcome[] | undefined)[]> {
  const versions = await readVersions(commit, requests);
  const all: Submission[][] = [];
  const starts: (number | undefined)[] = [];
  const winners: GuardedRequest[] = [];
  let count = 0;
  for (const request of requests) {
    const { source, expect, checkpoints, submissions, redateTo } = request;
    if (expect.some(({ key, version }) => (versions.get(nameOf(source, key)) ?? null) !== version)) {
      starts.push(undefined);
      continue;
    }
    const redated = redateTo === undefined ? [] : await redatedFacts(commit, source, redateTo);
    const facts = [...redated, ...submissions];
    for (const { key, value } of checkpoints) versions.set(nameOf(source, key), versionOf(value));
    for (const key of facts.flatMap(({ observation }) => logKeyOf(observation) ?? []))
      versions.set(nameOf(source, key), CHANGED);
    starts.push(count + redated.length);
    count += facts.length;
    all.push(facts);
    winners.push(request);
  }
  const outcomes = count > 0 ? await appendFacts(commit, all.flat()) : [];
  // A checkpoint must not claim that a forbidden fact was said. The queue tries the other requests again without this one.
  const denial = outcomes.find((outcome) => outcome instanceof SensusError && outcome.code === "PERMISSION_DENIED");
  if (denial) throw denial;
  for (const group of groupBy(winners, ({ source }) => sourceKey(source)).values())
    writeCheckpoints(commit, { source: group[0].source, checkpoints: group.flatMap(({ checkpoints }) => checkpoints) });
  return requests.map(({ submissions }, index) => {
    const start = starts[index];
    return start === undefined ? undefined : outcomes.slice(start, start + submissions.length);
  });
}
