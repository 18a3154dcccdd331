import type { View } from "../../../access/view.js";
import { calendarOf } from "../../../measures/calendar.js";
import type { MetricSummary } from "../../../protocol/pack.js";
import type { Micros } from "../../../util/time.js";
import { readHistories } from "./history.js";
import { findShift, hasBaseline, residuals, USUAL_DAYS } from "./scan.js";
import { RECENT_DAYS, readRecentAndUsual, seriesToSummarise, summaryWindows } from "./summary.js";
import { castVotes, type Reading } from "./votes.js";
import { HIGHEST_THRESHOLD } from "./z-threshold.js";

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
  members: readonly number[],
  metric: string,
  now: Micros,
): Promise<MetricSummary> {
  const calendar = calendarOf(view.settings);
  const today = calendar.dayNumber(now);
  const { series, unit } = await seriesToSummarise(view, members, metric);
  const [history] = await readHistories([{ series }], { view, now, calendar });
  const split = (history && findShift(history, today, 1)?.onset) ?? today - RECENT_DAYS;
  const usual = (history?.(today) ?? []).filter(({ day }) => day < split);
  const days = split - usual.reduce((first, { day }) => Math.min(first, day), split);
  const detectableFactor = hasBaseline(usual, split)
    ? SLOWDOWNS.find((one) => expectedZ(usual, days, one) > HIGHEST_THRESHOLD + MARGIN_Z)
    : undefined;

  const border = calendar.startOfDay(split, now);
  return {
    ...(await readRecentAndUsual(view, series, { start: summaryWindows(view, now).start, border, now })),
    unit,
    detectableFactor,
  };
}
