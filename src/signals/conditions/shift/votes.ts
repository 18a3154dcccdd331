import { probit } from "simple-statistics";
import { groupBy } from "../../../util/collections.js";

/** One value that the test looks at: a sample, or a wait dated by its start. */
export interface Reading {
  /** The number of its working day. */
  day: number;
  /** Whose vote the reading counts toward: its author, or its subject if it has no author. */
  voter: string;
  value: number;
  /** This is false for a wait that is still open or was cancelled, whose true length is at least `value`. */
  isExact: boolean;
}

/** One voter's readings on one day, merged so that a stack of related changes counts once. */
export interface Vote {
  day: number;
  voter: string;
  score: number;
}

interface Step {
  readings: Reading[];
  /** The share of readings that are longer, before and after this value. */
  before: number;
  after: number;
}

function ballots(readings: readonly Reading[]): Reading[][] {
  return [...groupBy(readings, ({ day, voter }) => `${day} ${voter}`).values()];
}

/**
 * Computes the Kaplan–Meier curve, in which one voter's readings on one day weigh one in all. `slack` keeps the curve
 * above zero.
 */
function survival(readings: readonly Reading[], slack: number): Step[] {
  const cast = ballots(readings);
  const weighted = cast.flatMap((ballot) => ballot.map((reading) => ({ reading, weight: 1 / ballot.length })));
  let atRisk = cast.length + slack;
  let share = 1;
  return Array.from(
    groupBy(
      weighted.sort((a, b) => a.reading.value - b.reading.value),
      ({ reading }) => reading.value,
    ).values(),
    (tied) => {
      const before = share;
      share *= 1 - tied.reduce((sum, { reading, weight }) => sum + (reading.isExact ? weight : 0), 0) / atRisk;
      atRisk -= tied.reduce((sum, { weight }) => sum + weight, 0);
      return { readings: tied.map(({ reading }) => reading), before, after: share };
    },
  );
}

export interface Median {
  value: number;
  /**
   * This is false when too many waits are unfinished for the curve to reach one half, so that `value` is a lower bound.
   */
  isExact: boolean;
}

export function medianOf(readings: readonly Reading[]): Median {
  const halfway = (all: readonly Reading[]): number | undefined =>
    survival(all, 0).find(({ after }) => after <= 0.5 + 1e-9)?.readings[0]?.value;
  const exact = halfway(readings);
  return {
    value: exact ?? halfway(readings.map((reading) => ({ ...reading, isExact: true }))) ?? 0,
    isExact: exact !== undefined,
  };
}

function quantile(longer: number): number {
  return probit(Math.min(Math.max(1 - longer, 1e-4), 1 - 1e-4));
}

/**
 * Turns readings into votes, scored by the normal score of their rank. An open wait gets the mean score of the waits
 * that are longer.
 */
export function castVotes(readings: readonly Reading[]): Vote[] {
  const scores = new Map<Reading, number>();
  for (const { readings: tied, before, after } of survival(readings, 0.5)) {
    const ofOpen = Math.exp(-(quantile(after) ** 2) / 2) / Math.sqrt(2 * Math.PI) / after;
    for (const reading of tied) scores.set(reading, reading.isExact ? quantile((before + after) / 2) : ofOpen);
  }
  return ballots(readings).map((ballot) => {
    const { day, voter } = ballot[0] as Reading;
    return { day, voter, score: ballot.reduce((sum, reading) => sum + (scores.get(reading) ?? 0), 0) / ballot.length };
  });
}
