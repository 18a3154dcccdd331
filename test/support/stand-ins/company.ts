import { probit } from "simple-statistics";
import { seeded } from "../random.js";
import { type Change, COLLEAGUE, person } from "./forge.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

/** Six changes on each weekday before `now`. A review takes about two hours times `factorOn(days ago)`. */
export function busyWeeks(now: number, days: number, seed: number, factorOn: (daysAgo: number) => number = () => 1) {
  const random = seeded(seed);
  const changes: Change[] = [];
  for (let ago = days; ago >= 1; ago--) {
    const midnight = (Math.floor(now / DAY_MS) - ago) * DAY_MS;
    if ([0, 6].includes(new Date(midnight).getUTCDay())) continue;
    for (let n = 0; n < 6; n++) {
      const createdAt = midnight + n * 600_000;
      const reviewedAt =
        createdAt + Math.round(Math.min(2 * factorOn(ago) * Math.exp(0.4 * probit(random.next())), 20) * HOUR_MS);
      const number = changes.length + 1;
      const log = [
        { action: "approve", at: reviewedAt, by: COLLEAGUE },
        { action: "merge", at: reviewedAt + 60_000 },
      ] as const;
      changes.push({
        number,
        createdAt,
        title: `ENG-${number} Change`,
        author: person(100 + n, `author${n}`),
        log: [...log],
      });
    }
  }
  return changes;
}
