import { probit } from "simple-statistics";
import { belongsTo, change, event, times } from "./facts.js";
import { seeded } from "./random.js";

const HOUR_MS = 3_600_000;
/** The fake clock's first day, a Wednesday. */
const TODAY = Date.parse("2026-06-03T00:00:00Z");

/** Midnight of a working day, counted from today. */
export function workingDay(offset: number) {
  const fromMonday = offset + 2;
  return TODAY + (Math.floor(fromMonday / 5) * 7 + (((fromMonday % 5) + 5) % 5) - 2) * 24 * HOUR_MS;
}

export const at = (ms: number) => ({ occurred_at: new Date(ms).toISOString() });

export function review(
  repository: any,
  id: string,
  author: string,
  ready: number,
  waitHours: number | undefined,
  options: object = {},
) {
  const subject = change(`${repository.id}!${id}`);
  return [
    belongsTo(subject, repository, { ...at(ready), ...options }),
    event(subject, "software.review_requested", {
      ...at(ready),
      details: { actor: { type: "person", id: author } },
      ...options,
    }),
    ...(waitHours === undefined
      ? []
      : ["review_completed", "change_merged"].map((type) =>
          event(subject, `software.${type}`, { ...at(ready + Math.round(waitHours * HOUR_MS)), ...options }),
        )),
  ];
}

/** Six reviews on each working day of a range, of about two hours times `factor`. An infinite one never comes. */
export function reviews(repository: any, from: number, to: number, factor = 1) {
  const random = seeded(from * 1000 + to + repository.id.length);
  return times(to - from, (index) =>
    times(6, (n) => {
      const hours = Math.min(2 * factor * Math.exp(0.4 * probit(random.next())), 20);
      return review(
        repository,
        `${from + index}.${n}`,
        `author${n}`,
        workingDay(from + index) + n * 600_000,
        Number.isFinite(factor) ? hours : undefined,
      );
    }),
  ).flat(2);
}
