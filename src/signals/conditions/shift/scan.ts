import { distinct, groupBy } from "../../../util/collections.js";
import { castVotes, type Reading, type Vote } from "./votes.js";
import { zThreshold } from "./z-threshold.js";

// These lengths are in working days. `npm run bench` measures the detection that they give.
export const HISTORY_DAYS = 130;
export const USUAL_DAYS = 20;
const SHORTEST_DAYS = 5;
const LONGEST_DAYS = 90;
const BASELINE_DAYS = 10;

/**
 * A window longer than `USUAL_DAYS` needs this much more z, because trying so many windows would otherwise add false
 * alarms.
 */
const LONG_WINDOW_PENALTY = 0.5;
const HOLDING_Z = 3;
const RECOVERY_Z = 2.5;
const RECOVERY_DAYS = [5, 10, 20, 40];

/** Voters with at least this many votes are compared with their own past, and the rest with each other. */
const OWN_PAST_VOTES = 8;

export interface Shift {
  onset: number;
  z: number;
}

/**
 * Groups the votes into peers, and subtracts each group's mean, so that a change in who is active does not look like a
 * shift.
 */
export function residuals<Item extends Vote>(votes: readonly Item[]): Item[][] {
  const byVoter = groupBy(votes, ({ voter }) => voter);
  const peers = groupBy(votes, ({ voter }) => ((byVoter.get(voter)?.length ?? 0) >= OWN_PAST_VOTES ? voter : ""));
  return Array.from(peers.values(), (group) => {
    const mean = group.reduce((sum, { score }) => sum + score, 0) / group.length;
    return group.map((vote) => ({ ...vote, score: vote.score - mean }));
  });
}

export function hasBaseline(readings: readonly Pick<Reading, "day">[], onset: number): boolean {
  return new Set(readings.flatMap(({ day }) => (day < onset ? [day] : []))).size >= BASELINE_DAYS;
}

function daysVotedOn(votes: readonly Vote[]): number[] {
  return distinct(votes.map(({ day }) => day)).sort((a, b) => a - b);
}

/**
 * For each possible onset, runs a stratified rank test of the days since against the days before, and returns the
 * strongest.
 */
function strongest(groups: readonly Vote[][], today: number): Shift | undefined {
  const sums = new Float64Array(LONGEST_DAYS + 1);
  const variances = new Float64Array(LONGEST_DAYS + 1);
  for (const group of groups.filter(({ length }) => length > 1)) {
    const spread = group.reduce((sum, { score }) => sum + score ** 2, 0) / (group.length - 1);
    const byAge = groupBy(group, ({ day }) => today - day);
    for (let days = 1, count = 0, sum = 0; days <= LONGEST_DAYS; days++) {
      for (const { score } of byAge.get(days) ?? []) [count, sum] = [count + 1, sum + score];
      sums[days] = (sums[days] ?? 0) + sum;
      variances[days] = (variances[days] ?? 0) + (spread * count * (group.length - count)) / group.length;
    }
  }
  const votedOn = daysVotedOn(groups.flat());
  let best: Shift | undefined;
  // An onset is a day with votes that has enough such days before it. The start of the shortest window is tried even if
  // it has no votes.
  for (const onset of new Set([...votedOn.slice(BASELINE_DAYS), today - SHORTEST_DAYS])) {
    const days = today - onset;
    const variance = variances[days] ?? 0;
    if (days < SHORTEST_DAYS || variance < 1e-9 || onset < (votedOn[BASELINE_DAYS] ?? today)) continue;
    const z = (sums[days] ?? 0) / Math.sqrt(variance) - (days > USUAL_DAYS ? LONG_WINDOW_PENALTY : 0);
    if (!best || z > best.z) best = { onset, z };
  }
  return best;
}

/**
 * Tests whether the latest days are clearly better than the shift was, and nearer to the baseline than to the shift.
 */
function hasRecovered(votes: readonly Vote[], onset: number, today: number): boolean {
  const spread = votes.reduce((sum, { score }) => sum + score ** 2, 0) / votes.length;
  const between = (from: number, to: number): { mean: number; count: number } => {
    const scores = votes.flatMap(({ day, score }) => (day >= from && day < to ? [score] : []));
    return { mean: scores.reduce((sum, score) => sum + score, 0) / scores.length, count: scores.length };
  };
  const baseline = between(today - HISTORY_DAYS, onset);
  // Recovery is counted in days with votes, so that a lull after it does not bring the shift back.
  const votedOn = daysVotedOn(votes);
  return RECOVERY_DAYS.some((days) => {
    const turn = votedOn.at(-days) ?? onset;
    const [shifted, lately] = [between(onset, turn), between(turn, today)];
    const z = (shifted.mean - lately.mean) / Math.sqrt(spread * (1 / shifted.count + 1 / lately.count));
    return turn - onset >= SHORTEST_DAYS && z > RECOVERY_Z && lately.mean < (baseline.mean + shifted.mean) / 2;
  });
}

/**
 * Finds the shift that holds at the start of `today`, if any. `readingsBy` gives the history as it stood at the start
 * of a day.
 *
 * A shift opens at a high z and then holds at a lower one, so that it does not flap. Whether it has opened is found by
 * testing earlier days again and not from the Signal's status, so the result depends only on the facts.
 */
export function findShift(
  readingsBy: (day: number) => readonly Reading[],
  today: number,
  sign: 1 | -1,
): Shift | undefined {
  const test = (day: number): (Shift & { isBeyondDoubt: boolean }) | undefined => {
    const groups = residuals(castVotes(readingsBy(day)).map((vote) => ({ ...vote, score: sign * vote.score })));
    const shift = strongest(groups, day);
    const votes = groups.flat();
    if (!shift || shift.z <= HOLDING_Z || hasRecovered(votes, shift.onset, day)) return undefined;
    return { ...shift, isBeyondDoubt: shift.z > zThreshold(votes, shift.onset, day) };
  };
  const current = test(today);
  for (let [day, shift] = [today, current]; shift && today - day <= LONGEST_DAYS; shift = test(--day)) {
    if (shift.isBeyondDoubt) return current;
  }
  return undefined;
}
