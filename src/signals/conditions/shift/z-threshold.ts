import { groupBy } from "../../../util/collections.js";
import type { Vote } from "./votes.js";

export const HIGHEST_THRESHOLD = 4.2;
const LOWEST_THRESHOLD = 3.5;
/**
 * This is added to the threshold at one vote a day, and less at more. Among few votes, one person's bad week weighs
 * more than the test assumes.
 */
const SPARSE_PENALTY = 1.25;
const WEEK_DAYS = 5;

/** How much more the sums of whole weeks vary than independent votes would make them, as a ratio of variances. */
function weeklyWander(votes: readonly Vote[]): number {
  const mean = votes.reduce((sum, { score }) => sum + score, 0) / votes.length;
  const squaredSum = (some: readonly Vote[]): number => some.reduce((sum, { score }) => sum + score - mean, 0) ** 2;
  let ofWeeks = 0;
  for (let offset = 0; offset < WEEK_DAYS; offset++) {
    for (const week of groupBy(votes, ({ day }) => Math.floor((day + offset) / WEEK_DAYS)).values())
      ofWeeks += squaredSum(week);
  }
  const ofVotes = votes.reduce((sum, vote) => sum + squaredSum([vote]), 0);
  return ofVotes > 0 ? ofWeeks / WEEK_DAYS / ofVotes : 1;
}

/** The z at which a shift opens. It is low only for a series that is both busy and, before the onset, calm. */
export function zThreshold(votes: readonly Vote[], onset: number, today: number): number {
  const earlier = votes.filter(({ day }) => day < onset);
  const perDay = (votes.length - earlier.length) / (today - onset);
  return Math.min(
    Math.max(LOWEST_THRESHOLD + SPARSE_PENALTY / perDay, LOWEST_THRESHOLD * Math.sqrt(weeklyWander(earlier))),
    HIGHEST_THRESHOLD,
  );
}
