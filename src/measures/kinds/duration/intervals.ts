import type { View } from "../../../access/view.js";
import { type Claim, claimedValue, SLOT, type Slot } from "../../../projections/claim.js";
import { readClaims } from "../../../projections/read/entities.js";
import { type Horizon, TODAY } from "../../../projections/read/history.js";
import { satisfies } from "../../../projections/read/predicate.js";
import { type HistoryStep, readSteps } from "../../../projections/read/timeline.js";
import type { Measure, Settings } from "../../../protocol/settings.js";
import { REVIEW_WAIT } from "../../../protocol/vocabulary.js";
import { groupBy } from "../../../util/collections.js";
import { tidy } from "../../../util/numbers.js";
import { ALL_TIME, HOUR, MINUTE, type Micros, SECOND } from "../../../util/time.js";
import { calendarOf } from "../../calendar.js";
import { stateIntervals } from "./states.js";

/** One timing of one subject. Without `end` it is still running. */
export interface Interval {
  start: HistoryStep;
  end?: HistoryStep;
  isCancelled?: boolean;
  /** A digest of the starting event's actor, or 0. */
  author: number;
  /** Other facts without which it would have begun or ended elsewhere. */
  basis: HistoryStep[];
}

const STEPS_PER_INTERVAL = 10;

const BUILT_IN: Measure = {
  metric: REVIEW_WAIT,
  unit: "hour",
  clock: "working",
  start: ["software.review_requested"],
  stop: ["software.review_completed"],
  cancel: ["software.change_drafted", "software.change_merged", "software.change_closed"],
};

/** A tenant's own measure of the same metric replaces the built-in one. */
export function measuresOf({ measures = [] }: Settings): Measure[] {
  return measures.some(({ metric }) => metric === BUILT_IN.metric) ? measures : [BUILT_IN, ...measures];
}

export function findMeasure(settings: Settings, metric: string | undefined): Measure | undefined {
  return measuresOf(settings).find((measure) => measure.metric === metric);
}

/** The state field or the event types that a measure is made from. */
export function inputsOf({ in_state, start = [], stop = [], cancel = [] }: Measure): { slot: Slot; names: string[] } {
  return in_state
    ? { slot: SLOT.state, names: [in_state.field] }
    : { slot: SLOT.event, names: [...start, ...stop, ...cancel] };
}

export function unitLength(settings: Settings, { unit, clock }: Measure): Micros {
  return { second: SECOND, minute: MINUTE, hour: HOUR, day: calendarOf(settings).on(clock).dayLength }[unit];
}

/** Gives the function that times a stretch in a measure's unit. */
export function timerFor(settings: Settings, measure: Measure): (from: Micros, to: Micros) => number {
  const [stopwatch, length] = [calendarOf(settings).on(measure.clock), unitLength(settings, measure)];
  return (from, to) => tidy(stopwatch.between(from, to) / length);
}

function eventIntervals({ start = [], stop = [] }: Measure, steps: HistoryStep[]): Interval[] {
  const roleOf = ({ name }: HistoryStep): number => (start.includes(name) ? 0 : stop.includes(name) ? 1 : 2);
  const intervals: Interval[] = [];
  let running: Interval | undefined;
  let lastEnd: HistoryStep | undefined;
  for (const step of steps.sort((a, b) => a.at - b.at || roleOf(a) - roleOf(b))) {
    const role = roleOf(step);
    if (role > 0) {
      if (running) Object.assign(running, { end: step, isCancelled: role === 2 });
      [running, lastEnd] = [undefined, step];
    } else if (!running) {
      running = { start: step, author: step.detail, basis: lastEnd ? [lastEnd] : [] };
      intervals.push(running);
    }
  }
  return intervals;
}

export function toIntervals(view: View, measure: Measure, steps: HistoryStep[]): Interval[] {
  return measure.in_state
    ? stateIntervals(view, measure.in_state.field, measure.in_state.in, steps)
    : eventIntervals(measure, steps);
}

/**
 * Each subject's intervals, oldest first. They are worked out when read, from the facts that the view shows, so they are
 * right under late, corrected and hidden facts and new settings. `heardSince` skips subjects with no fact since then.
 */
export async function readIntervals(
  view: View,
  measure: Measure,
  subjectIds: Iterable<number>,
  horizon: Horizon = TODAY,
  heardSince?: Micros,
): Promise<Map<number, Interval[]>> {
  const steps = await readSteps(view, subjectIds, { ...inputsOf(measure), horizon, heardSince });
  return new Map(Array.from(steps, ([subjectId, own]) => [subjectId, toIntervals(view, measure, own)]));
}

/** As `readIntervals`, but of a long history only as much as holds the `count` newest finished intervals. */
export async function readNewestIntervals(
  view: View,
  measure: Measure,
  subjectIds: readonly number[],
  horizon: Horizon,
  count: number,
  newest = STEPS_PER_INTERVAL * (count + 1),
): Promise<Map<number, Interval[]>> {
  // Which source's state counts depends on all that came before.
  if (measure.in_state) return readIntervals(view, measure, subjectIds, horizon);
  const intervals = new Map<number, Interval[]>();
  const tooShort: number[] = [];
  for (const [subjectId, steps] of await readSteps(view, subjectIds, { ...inputsOf(measure), horizon, newest })) {
    const isCut = steps.length >= newest;
    // The first interval of a part may have begun before it.
    const whole = eventIntervals(measure, steps).slice(isCut ? 1 : 0);
    if (isCut && whole.filter(({ end, isCancelled }) => end && !isCancelled).length <= count) tooShort.push(subjectId);
    else intervals.set(subjectId, whole);
  }
  if (tooShort.length === 0) return intervals;
  return new Map([...intervals, ...(await readNewestIntervals(view, measure, tooShort, horizon, count, 8 * newest))]);
}

/** Each subject's interval that has not ended. Its claims say whether there is one, and where to start reading. */
export async function readOpenIntervals(
  view: View,
  measure: Measure,
  subjectIds: readonly number[],
): Promise<Map<number, Interval>> {
  const { in_state, start = [] } = measure;
  const inputs = inputsOf(measure);
  const claims = (await readClaims(view, subjectIds, inputs.slot, inputs.slot)).filter(({ name }) =>
    inputs.names.includes(name),
  );
  const from = new Map<number, Micros>();
  for (const [subjectId, own] of groupBy(claims, (claim) => claim.subjectId)) {
    const lastEnd = Math.max(
      ALL_TIME.from,
      ...own.flatMap(({ name, at }) => (in_state || start.includes(name) ? [] : [at])),
    );
    const mayRun = (claim: Claim): boolean =>
      in_state
        ? satisfies(claimedValue(claim), { op: "in", value: in_state.in })
        : start.includes(claim.name) && claim.at > lastEnd;
    if (own.some(mayRun)) from.set(subjectId, lastEnd);
  }
  const steps = await readSteps(view, from.keys(), { ...inputs, from: (subjectId) => from.get(subjectId) ?? 0 });
  const last = Array.from(steps, ([subjectId, own]) => [subjectId, toIntervals(view, measure, own).at(-1)] as const);
  return new Map(
    last.flatMap(([subjectId, interval]) => (interval && !interval.end ? [[subjectId, interval] as const] : [])),
  );
}
