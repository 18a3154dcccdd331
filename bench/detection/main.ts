import { groupBy } from "../../src/util/collections.js";
import { times } from "../../test/support/facts.js";
import { percentile } from "../client.js";
import { printTable } from "../report.js";
import { calendar, DISTRIBUTIONS, type Review, recorded, simulated, slowed, withWeeksShuffled } from "./reviews.js";
import { watch } from "./watch.js";

const YEAR_DAYS = 260;
const WARM_UP_DAYS = 80;
const DEADLINE_DAYS = 20;
/** 2025-06-30. The detector's values were chosen on the recorded history before this day. */
const TUNED_UNTIL_DAY = 390;
const RECORDED_WEEKS = 136;

const percent = (share: number, digits = 0) => `${(100 * share).toFixed(digits)}%`;

function countOpenings(days: boolean[]) {
  return days.filter((isOpen, index) => isOpen && !days[index - 1]).length;
}

/** The rule "up 50% on the previous daily mean", a year. */
function naiveAlarms(reviews: Review[], days: number) {
  const done = reviews.flatMap(({ start, end, isCancelled }) =>
    end && !isCancelled ? [{ day: calendar.dayNumber(end), wait: calendar.between(start, end) }] : [],
  );
  const byDay = groupBy(
    done.sort((a, b) => a.day - b.day),
    ({ day }) => day,
  );
  const means = Array.from(
    byDay.values(),
    (waits) => waits.reduce((sum, { wait }) => sum + wait, 0) / waits.length,
  ).slice(0, days);
  return (YEAR_DAYS * countOpenings(means.map((mean, index) => mean >= 1.5 * (means[index - 1] ?? Number.NaN)))) / days;
}

async function steadyRow(label: string, histories: Review[][], days: number) {
  const watched: boolean[][] = [];
  for (const reviews of histories) {
    const own: boolean[] = [];
    for await (const isOpen of watch(reviews, WARM_UP_DAYS, days)) own.push(isOpen);
    watched.push(own);
  }
  const all = watched.flat();
  const years = all.length / YEAR_DAYS;
  const alarms = watched.reduce((sum, own) => sum + countOpenings(own), 0);
  const naive = histories.reduce((sum, reviews) => sum + naiveAlarms(reviews, days), 0) / histories.length;
  return [
    label,
    years.toFixed(0),
    (alarms / years).toFixed(2),
    percent(all.filter(Boolean).length / all.length, 1),
    naive.toFixed(0),
  ];
}

/** The working days until it opened, or 0 if it did not in time. One that was open before the onset is no catch. */
async function delayOf(reviews: Review[], onset: number, factor: number) {
  let [delay, wasOpen] = [0, true];
  for await (const isOpen of watch(slowed(reviews, onset, factor), onset, onset + DEADLINE_DAYS)) {
    if (isOpen && !wasOpen) return delay;
    [delay, wasOpen] = [delay + 1, isOpen];
  }
  return 0;
}

async function caughtRow(label: string, trials: { reviews: Review[]; onset: number }[], factor: number) {
  const delays: number[] = [];
  for (const { reviews, onset } of trials) delays.push(await delayOf(reviews, onset, factor));
  const caught = delays.filter(Boolean);
  const slowdown = factor === 1 ? "None" : Number.isFinite(factor) ? `${factor}×` : "A total stop";
  return [
    label,
    slowdown,
    String(trials.length),
    percent(caught.length / trials.length),
    caught.length > 0 ? String(percentile(caught, 50)) : "",
  ];
}

export async function benchDetection() {
  const real = recorded();
  const steadyDays = WARM_UP_DAYS + 2 * YEAR_DAYS;
  const steady: string[][] = [];
  for (const [index, [name, waitOf]] of Object.entries(DISTRIBUTIONS).entries()) {
    const perDay = index === 0 ? 10 : 4;
    steady.push(
      await steadyRow(
        `Simulated: ${name}, ${perDay} a day`,
        times(8, (seed) => simulated(100 * index + seed, steadyDays, perDay, waitOf)),
        steadyDays,
      ),
    );
  }
  if (real)
    steady.push(
      await steadyRow(
        "Recorded, weeks shuffled",
        times(16, (seed) => withWeeksShuffled(real, RECORDED_WEEKS, seed)),
        5 * RECORDED_WEEKS,
      ),
    );
  printTable(
    "Detection: false bottlenecks on steady teams",
    ["History", "Team-years", "Alarms a year", "Days in alarm", "Alarms a year of “up 50% on the day before”"],
    steady,
  );

  const caught: string[][] = [];
  for (const perDay of [10, 3]) {
    const trials = times(40, (seed) => ({
      reviews: simulated(1000 + seed, 160, perDay, DISTRIBUTIONS["lognormal, σ 1.2"]),
      onset: 130 + (seed % 5),
    }));
    caught.push(await caughtRow(`Simulated: lognormal, σ 1.2, ${perDay} a day`, trials, 2));
  }
  const periods = [
    ["Recorded, tuned on", WARM_UP_DAYS, TUNED_UNTIL_DAY],
    ["Recorded, held out", TUNED_UNTIL_DAY, 5 * RECORDED_WEEKS],
  ] as const;
  for (const [label, from, to] of real ? periods : []) {
    const trials = times(Math.floor((to - DEADLINE_DAYS - from) / 7), (index) => ({
      reviews: real as Review[],
      onset: from + 7 * index,
    }));
    for (const factor of [1, 2, 4, 10, Number.POSITIVE_INFINITY]) caught.push(await caughtRow(label, trials, factor));
  }
  printTable(
    "Detection: planted slowdowns",
    ["History", "Slowdown", "Trials", "Caught within 20 working days", "Median delay, working days"],
    caught,
  );
  if (!real) console.log("\nSkipped the recorded review history: set SENSUS_REVIEW_HISTORY to a CSV of one.");
}
