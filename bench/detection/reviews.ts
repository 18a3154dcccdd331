import { existsSync, readFileSync } from "node:fs";
import { probit } from "simple-statistics";
import { calendarOf } from "../../src/measures/calendar.js";
import { DAY, HOUR } from "../../src/util/time.js";
import { type Random, seeded } from "../../test/support/random.js";

export const calendar = calendarOf({});

/** A Monday. */
export const EPOCH = Date.parse("2024-01-01T00:00:00Z") * 1000;
const WEEK = 7 * DAY;

/** One wait. Without `end` it never ends. */
export interface Review {
  start: number;
  end?: number;
  isCancelled?: boolean;
  author: string;
}

/** The start of a working day, counted from the epoch. */
export function dayStart(day: number) {
  return EPOCH + Math.floor(day / 5) * WEEK + (day % 5) * DAY;
}

function workedFor(from: number, hours: number) {
  return calendar.after(from, `${Math.ceil(Math.min(hours, 50_000) * 3600)}s`);
}

export type Distribution = (random: Random, author: number) => number;

const lognormal = (random: Random, sigma: number) => 6 * Math.exp(sigma * probit(random.next() || 0.5));

/** Waits in working hours. */
export const DISTRIBUTIONS = {
  "lognormal, σ 1.2": (random) => lognormal(random, 1.2),
  "lognormal, σ 2.5, authors unlike": (random, author) => lognormal(random, 2.5) * 1.5 ** (author - 4),
  "half within minutes, 3% abandoned": (random) =>
    random.chance(0.03) ? 1e6 : random.chance(0.5) ? 0.2 * random.next() : -20 * Math.log(1 - random.next()),
} satisfies Record<string, Distribution>;

/** Eight authors, office hours, no work at weekends, and days from 40% to 160% of the usual load. */
export function simulated(seed: number, days: number, perDay: number, waitOf: Distribution): Review[] {
  const random = seeded(seed);
  return Array.from({ length: days }, (_, day) =>
    Array.from({ length: Math.floor(perDay * (0.4 + 1.2 * random.next()) + random.next()) }, () => {
      const [start, author] = [dayStart(day) + 8 * HOUR + random.below(36_000) * 1e6, random.below(8)];
      return { start, end: workedFor(start, waitOf(random, author)), author: String(author) };
    }),
  ).flat();
}

/** A CSV of `at,change,author,event`, with the events `requested`, `completed`, `drafted` and `closed`. */
export function recorded(): Review[] | undefined {
  const path = process.env.SENSUS_REVIEW_HISTORY ?? new URL("../../../shared/history/cue-reviews.csv", import.meta.url);
  if (!existsSync(path)) return undefined;
  const running = new Map<string, Review>();
  const reviews: Review[] = [];
  for (const line of readFileSync(path, "utf8").trim().split(/\r?\n/).slice(1)) {
    const [at, change, author, event] = line.split(",") as [string, string, string, string];
    const review = running.get(change);
    if (event === "requested" && !review)
      running.set(change, reviews[reviews.push({ start: Date.parse(at) * 1000, author }) - 1] as Review);
    if (event === "requested" || !review) continue;
    Object.assign(review, { end: Date.parse(at) * 1000, isCancelled: event !== "completed" });
    running.delete(change);
  }
  return reviews;
}

/** Keeps all that happens within a week, and leaves no trend between them. */
export function withWeeksShuffled(reviews: Review[], weeks: number, seed: number): Review[] {
  const random = seeded(seed);
  const order = Array.from({ length: weeks }, (_, week) => ({ week, key: random.next() })).sort(
    (a, b) => a.key - b.key,
  );
  return reviews.flatMap((review) => {
    const week = Math.floor((review.start - EPOCH) / WEEK);
    const moved = ((order[week]?.week ?? Number.NaN) - week) * WEEK;
    return Number.isNaN(moved)
      ? []
      : [{ ...review, start: review.start + moved, end: review.end && review.end + moved }];
  });
}

/** Every wait that starts from a day on takes so many times longer. */
export function slowed(reviews: Review[], fromDay: number, factor: number): Review[] {
  return reviews.map((review) => {
    if (review.start < dayStart(fromDay) || review.end === undefined || factor === 1) return review;
    const hours = calendar.between(review.start, review.end) / HOUR;
    return { ...review, end: Number.isFinite(factor) ? workedFor(review.start, hours * factor) : undefined };
  });
}
