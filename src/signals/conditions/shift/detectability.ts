import type { View } from "../../../access/view.js";
import { Values } from "../../../measures/aggregation.js";
import { calendarOf } from "../../../measures/calendar.js";
import { readSeries, samplesIn, seriesCoveredFrom } from "../../../measures/series.js";
import { heardOfSince } from "../../../projections/read/candidates.js";
import { coveredPart } from "../../../projections/read/coverage.js";
import { scopeMembers } from "../../../projections/read/scope.js";
import type { MetricLevel, MetricSummary } from "../../../protocol/pack.js";
import { rounded } from "../../../util/numbers.js";
import type { Micros } from "../../../util/time.js";
import { formatTime } from "../../../util/time.js";
import { readHistories } from "./history.js";
import { findShift, HISTORY_DAYS, hasBaseline, residuals, USUAL_DAYS } from "./scan.js";
import { castVotes, type Reading } from "./votes.js";
import { HIGHEST_THRESHOLD } from "./z-threshold.js";

const RECENT_DAYS = 10;
const SLOWDOWNS = [1.5, 2, 3, 4, 6, 10, 20];
/** A slowdown whose expected z is this far above the threshold is caught about four times in five. */
const MARGIN_Z = 0.84;

/** Estimates the z that the test would reach after `USUAL_DAYS` if these waits became `factor` times as long. */
function expectedZ(usual: readonly Reading[], days: number, factor: number): number {
  // A copy of the history, slowed and moved to later days, shows how far the scores would move.
  const slowed = usual.map((reading) => ({ ...reading, day: reading.day + 10_000, value: reading.value * factor }));
  const votes = residuals(castVotes([...usual, ...slowed])).flat();
  const gap =
    (2 * votes.reduce((sum, { day, score }) => sum + (day > 5000 + (usual[0]?.day ?? 0) ? score : 0), 0)) /
    (votes.length / 2);
  const spread = votes.reduce((sum, { score }) => sum + score ** 2, 0) / votes.length - gap ** 2 / 4;
  const [before, during] = [votes.length / 2, (votes.length / 2 / days) * USUAL_DAYS];
  const share = during / (before + during);
  // The test's variance includes the gap itself, which limits z when there are few votes.
  return gap * Math.sqrt((before * share) / (spread + share * (1 - share) * gap ** 2));
}

/** A scope's recent and usual level of a metric, and the smallest rise that would likely be noticed in 20 working days. */
export async function summariseMetric(
  view: View,
  subjectId: number,
  metric: string,
  now: Micros,
): Promise<MetricSummary> {
  const calendar = calendarOf(view.settings);
  const today = calendar.dayNumber(now);
  const lately = heardOfSince(view, calendar.startOfDay(today - HISTORY_DAYS, now));
  const found = await readSeries(view, await scopeMembers(view, subjectId, lately), metric);
  const unit = (found.find(({ measure }) => measure) ?? found[0])?.unit;
  const series = found.filter((one) => one.unit === unit);
  const [history] = await readHistories([{ series }], { view, now, calendar });
  const split = (history && findShift(history, today, 1)?.onset) ?? today - RECENT_DAYS;
  const usual = (history?.(today) ?? []).filter(({ day }) => day < split);
  const days = split - usual.reduce((first, { day }) => Math.min(first, day), split);
  const detectableFactor = hasBaseline(usual, split)
    ? SLOWDOWNS.find((one) => expectedZ(usual, days, one) > HIGHEST_THRESHOLD + MARGIN_Z)
    : undefined;

  // The medians are read as `compare` reads them, so that it gives the same numbers for the same windows.
  const [start, border] = [calendar.startOfDay(today - HISTORY_DAYS, now), calendar.startOfDay(split, now)];
  const covered = await seriesCoveredFrom(view, series, start);
  const [recent, earlier] = [new Values(), new Values()];
  for await (const samples of samplesIn(view, series, { from: covered ?? start, to: now }, now))
    for (const sample of samples) ((sample.datedAt ?? sample.at) < border ? earlier : recent).add(sample);
  const level = (values: Values, from: Micros, to: Micros): MetricLevel => {
    const { value, isLowerBound } = values.aggregate("p50");
    const window = coveredPart({ from, to }, covered);
    return {
      median: value === null ? undefined : rounded(value),
      isLowerBound,
      count: values.count,
      open: values.open,
      window: window && `${formatTime(window.from)}..${formatTime(window.to)}`,
    };
  };
  return { recent: level(recent, border, now), usual: level(earlier, start, border), unit, detectableFactor };
}
