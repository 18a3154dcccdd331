import type { View } from "../../../access/view.js";
import { type Claim, claimedValue, SLOT, type Slot } from "../../../projections/claim.js";
import { readClaims } from "../../../projections/read/entities.js";
import { type Horizon, TODAY } from "../../../projections/read/history.js";
import { satisfies } from "../../../projections/read/predicate.js";
import { readSteps, type Step } from "../../../projections/read/timeline.js";
import type { Measure, Settings } from "../../../protocol/settings.js";
import { REVIEW_WAIT } from "../../../protocol/vocabulary.js";
import { groupBy } from "../../../util/collections.js";
import { tidy } from "../../../util/numbers.js";
import { ALL_TIME, HOUR, MINUTE, type Micros, SECOND } from "../../../util/time.js";
import { calendarOf } from "../../calendar.js";
import { staysIn } from "./states.js";

/** One timing of one subject. Without `end` it is still running. */
export interface Run {
  start: Step;
  end?: Step;
  isCancelled?: boolean;
  /** A digest of the starting event's actor, or 0. */
  author: number;
  /** Other facts without which it would have begun or ended elsewhere. */
  basis: Step[];
}

const STEPS_PER_RUN = 10;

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

function runsOfEvents({ start = [], stop = [] }: Measure, steps: Step[]): Run[] {
  const roleOf = ({ name }: Step): number => (start.includes(name) ? 0 : stop.includes(name) ? 1 : 2);
  const runs: Run[] = [];
  let running: Run | undefined;
  let lastEnd: Step | undefined;
  for (const step of steps.sort((a, b) => a.at - b.at || roleOf(a) - roleOf(b))) {
    const role = roleOf(step);
    if (role > 0) {
      if (running) Object.assign(running, { end: step, isCancelled: role === 2 });
      [running, lastEnd] = [undefined, step];
    } else if (!running) {
      running = { start: step, author: step.detail, basis: lastEnd ? [lastEnd] : [] };
      runs.push(running);
    }
  }
  return runs;
}

export function toRuns(view: View, measure: Measure, steps: Step[]): Run[] {
  return measure.in_state
    ? staysIn(view, measure.in_state.field, measure.in_state.in, steps)
    : runsOfEvents(measure, steps);
}

/**
 * Each subject's runs, oldest first. They are worked out when read, from the facts that the view shows, so they are
 * right under late, corrected and hidden facts and new settings. `heardSince` skips subjects with no fact since then.
 */
export async function readRuns(
  view: View,
  measure: Measure,
  subjects: Iterable<number>,
  horizon: Horizon = TODAY,
  heardSince?: Micros,
): Promise<Map<number, Run[]>> {
  const steps = await readSteps(view, subjects, { ...inputsOf(measure), horizon, heardSince });
  return new Map(Array.from(steps, ([subject, own]) => [subject, toRuns(view, measure, own)]));
}

/** As `readRuns`, but of a long history only as much as holds the `count` newest finished runs. */
export async function readNewestRuns(
  view: View,
  measure: Measure,
  subjects: readonly number[],
  horizon: Horizon,
  count: number,
  newest = STEPS_PER_RUN * (count + 1),
): Promise<Map<number, Run[]>> {
  // Which source's state counts depends on all that came before.
  if (measure.in_state) return readRuns(view, measure, subjects, horizon);
  const runs = new Map<number, Run[]>();
  const tooShort: number[] = [];
  for (const [subject, steps] of await readSteps(view, subjects, { ...inputsOf(measure), horizon, newest })) {
    const isCut = steps.length >= newest;
    // The first run of a part may have begun before it.
    const whole = runsOfEvents(measure, steps).slice(isCut ? 1 : 0);
    if (isCut && whole.filter(({ end, isCancelled }) => end && !isCancelled).length <= count) tooShort.push(subject);
    else runs.set(subject, whole);
  }
  if (tooShort.length === 0) return runs;
  return new Map([...runs, ...(await readNewestRuns(view, measure, tooShort, horizon, count, 8 * newest))]);
}

/** Each subject's run that has not ended. Its claims say whether there is one, and where to start reading. */
export async function readOpenRuns(
  view: View,
  measure: Measure,
  subjects: readonly number[],
): Promise<Map<number, Run>> {
  const { in_state, start = [] } = measure;
  const inputs = inputsOf(measure);
  const claims = (await readClaims(view, subjects, inputs.slot, inputs.slot)).filter(({ name }) =>
    inputs.names.includes(name),
  );
  const from = new Map<number, Micros>();
  for (const [subject, own] of groupBy(claims, (claim) => claim.subject)) {
    const lastEnd = Math.max(
      ALL_TIME.from,
      ...own.flatMap(({ name, at }) => (in_state || start.includes(name) ? [] : [at])),
    );
    const mayRun = (claim: Claim): boolean =>
      in_state
        ? satisfies(claimedValue(claim), { op: "in", value: in_state.in })
        : start.includes(claim.name) && claim.at > lastEnd;
    if (own.some(mayRun)) from.set(subject, lastEnd);
  }
  const steps = await readSteps(view, from.keys(), { ...inputs, from: (subject) => from.get(subject) ?? 0 });
  const last = Array.from(steps, ([subject, own]) => [subject, toRuns(view, measure, own).at(-1)] as const);
  return new Map(last.flatMap(([subject, run]) => (run && !run.end ? [[subject, run] as const] : [])));
}
