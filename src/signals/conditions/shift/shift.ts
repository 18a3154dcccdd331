import type { View } from "../../../access/view.js";
import { unitLength } from "../../../measures/kinds/duration/intervals.js";
import { pathOf } from "../../../projections/read/scope.js";
import { byRef, subjectsAt } from "../../../projections/read/subjects.js";
import { REVIEW_WAIT, TYPE } from "../../../protocol/vocabulary.js";
import { groupBy } from "../../../util/collections.js";
import type { JsonObject } from "../../../util/json.js";
import { rounded } from "../../../util/numbers.js";
import { HOUR } from "../../../util/time.js";
import type { ConditionOf } from "../../rule.js";
import type { Condition, ConditionContext, Target, Verdict } from "../condition.js";
import { changeBetween, seriesName } from "../samples.js";
import { type ReadingsByDay, readHistories, type Sourced } from "./history.js";
import { findShift } from "./scan.js";
import { medianOf } from "./votes.js";

const CONTRIBUTORS = 3;

/** The repositories with the most readings beyond the baseline. A count, since one abandoned change would swamp a sum. */
async function contributors(
  view: View,
  { reached }: Target,
  beyond: readonly Sourced[],
): Promise<JsonObject[] | undefined> {
  if (!reached) return undefined;
  const paths = beyond.map(({ subjectId }) => [subjectId, ...pathOf(reached, subjectId).map(({ parent }) => parent)]);
  const repositories = new Map(
    (await subjectsAt(view, paths.flat()))
      .filter(({ type }) => type === TYPE.repository)
      .map((one) => [one.subjectId, one]),
  );
  const found = groupBy(
    paths.flatMap((path) => path.flatMap((subjectId) => repositories.get(subjectId) ?? []).slice(0, 1)),
    (repository) => repository,
  );
  return Array.from(found, ([{ type, id }, { length }]) => ({ repository: { type, id }, count: length }))
    .sort((a, b) => b.count - a.count || byRef(a.repository, b.repository))
    .slice(0, CONTRIBUTORS);
}

async function judgeTarget(
  { direction, min_ratio }: ConditionOf<"shift">,
  target: Target,
  history: ReadingsByDay,
  { view, now, calendar }: ConditionContext,
): Promise<Verdict | undefined> {
  const [series] = target.series;
  const today = calendar.dayNumber(now);
  if (!series) return undefined;
  const readings = history(today);
  // Today's facts count from tomorrow, and were scheduled then when they came.
  const recheckAt = readings.length > 0 ? calendar.startOfDay(today + 1, now) : undefined;
  const noShift = {
    holds: false,
    finding: `${seriesName(series)} is no longer clearly apart from its past`,
    evidence: [],
    recheckAt,
  };
  const sign = direction === "increase" ? 1 : -1;
  const found = findShift(history, today, sign);
  if (!found) return noShift;

  const [recent, earlier] = [
    readings.filter(({ day }) => day >= found.onset),
    readings.filter(({ day }) => day < found.onset),
  ];
  const [current, baseline] = [medianOf(recent), medianOf(earlier)];
  const moved = sign * (current.value - baseline.value);
  const measure = target.series.find((one) => one.measure)?.measure;
  const leastMove = measure ? HOUR / unitLength(view.settings, measure) : Number.MIN_VALUE;
  if (moved < Math.max(leastMove, Math.abs(baseline.value) * (sign > 0 ? min_ratio - 1 : 1 - 1 / min_ratio)))
    return noShift;

  recent.sort((a, b) => sign * (b.value - a.value) || a.day - b.day);
  const since = calendar.workingDate(calendar.startOfDay(found.onset, now));
  const authors = new Set(recent.flatMap(({ voter, hasAuthor }) => (hasAuthor ? [voter] : []))).size;
  const noun = series.metric === REVIEW_WAIT ? "reviews" : "samples";
  const open = recent.filter(({ isExact }) => !isExact).length;
  const change = changeBetween(rounded(current.value), rounded(baseline.value), series.unit);
  return {
    holds: true,
    finding:
      `median ${seriesName(series)} went from ${change.baseline} to ${current.isExact ? "" : "at least "}${change.current} ${series.unit} ` +
      `since ${since}, over ${recent.length} ${noun}${authors > 0 ? ` by ${authors} authors` : ""}`,
    remark: `The baseline is the ${earlier.length} before.${open > 0 ? ` ${open} had not finished, and count as at least as long as they had run.` : ""}`,
    change,
    details: {
      since,
      samples: recent.length,
      authors: authors || undefined,
      contributors: await contributors(
        view,
        target,
        recent.filter(({ value }) => sign * (value - baseline.value) > 0),
      ),
    },
    evidence: [...recent, ...earlier].flatMap(({ facts }) => facts),
    recheckAt,
  };
}

export function shift(condition: ConditionOf<"shift">): Condition {
  return {
    isDeferred: true,
    async judge(targets, context) {
      const histories = await readHistories(targets, context);
      return Promise.all(
        histories.map((history, index) => judgeTarget(condition, targets[index] as Target, history, context)),
      );
    },
  };
}
