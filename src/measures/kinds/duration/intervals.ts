import type { View } from "../../../access/view.js";
import type { Inputs } from "../../../projections/claim.js";
import { type Claim, claimedValue, SLOT } from "../../../projections/claim.js";
import { readClaims } from "../../../projections/read/entities.js";
import { type Horizon, TODAY } from "../../../projections/read/history.js";
import { satisfies } from "../../../projections/read/predicate.js";
import { type HistoryStep, readSteps } from "../../../projections/read/timeline.js";
import { groupBy } from "../../../util/collections.js";
import { ALL_TIME, type Micros } from "../../../util/time.js";
import type { Bounds, Interval } from "./definition.js";
import { stateIntervals } from "./states.js";

const STEPS_PER_INTERVAL = 10;

/** The state field or the event types that the intervals are made from. */
export function inputsOf({ in_state, start = [], stop = [], cancel = [] }: Bounds): Inputs {
  return in_state
    ? { slot: SLOT.state, names: [in_state.field] }
    : { slot: SLOT.event, names: [...start, ...stop, ...cancel] };
}

function eventIntervals({ start = [], stop = [] }: Bounds, steps: HistoryStep[]): Interval[] {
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

export function toIntervals(view: View, bounds: Bounds, steps: HistoryStep[]): Interval[] {
  return bounds.in_state
    ? stateIntervals(view, bounds.in_state.field, bounds.in_state.in, steps)
    : eventIntervals(bounds, steps);
}

/** Each subject's intervals, oldest first. `heardSince` skips the subjects that have had no fact since then. */
export async function readIntervals(
  view: View,
  bounds: Bounds,
  subjectIds: Iterable<number>,
  horizon: Horizon = TODAY,
  heardSince?: Micros,
): Promise<Map<number, Interval[]>> {
  const steps = await readSteps(view, subjectIds, { ...inputsOf(bounds), horizon, heardSince });
  return new Map(Array.from(steps, ([subjectId, own]) => [subjectId, toIntervals(view, bounds, own)]));
}

/** Reads only the end of a long history, and more of it until that holds the `count` newest finished intervals. */
export async function readNewestIntervals(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
  horizon: Horizon,
  count: number,
  newest = STEPS_PER_INTERVAL * (count + 1),
): Promise<Map<number, Interval[]>> {
  // Which source's state wins depends on all that came before, so a state's history is read whole.
  if (bounds.in_state) return readIntervals(view, bounds, subjectIds, horizon);
  const intervals = new Map<number, Interval[]>();
  const tooShort: number[] = [];
  for (const [subjectId, steps] of await readSteps(view, subjectIds, { ...inputsOf(bounds), horizon, newest })) {
    const isCut = steps.length >= newest;
    // The first interval of a cut history may really have begun earlier, so it is dropped.
    const whole = eventIntervals(bounds, steps).slice(isCut ? 1 : 0);
    if (isCut && whole.filter(({ end, isCancelled }) => end && !isCancelled).length <= count) tooShort.push(subjectId);
    else intervals.set(subjectId, whole);
  }
  if (tooShort.length === 0) return intervals;
  return new Map([...intervals, ...(await readNewestIntervals(view, bounds, tooShort, horizon, count, 8 * newest))]);
}

/** Each subject's running interval. Its claims show whether it can have one, and from when its history must be read. */
export async function readOpenIntervals(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
): Promise<Map<number, Interval>> {
  const { in_state, start = [] } = bounds;
  const inputs = inputsOf(bounds);
  const claims = (await readClaims(view, subjectIds, inputs.slot, inputs.slot)).filter(({ name }) =>
    inputs.names.includes(name),
  );
  // A claim does not say who acted, so an event that a bot may have sent cannot be trusted to have ended an interval.
  const doubtful = view.readSettings.directives.bots.size > 0 ? view.pack.peopleOnlyEvents : [];
  const from = new Map<number, Micros>();
  for (const [subjectId, own] of groupBy(claims, (claim) => claim.subjectId)) {
    const lastEnd = Math.max(
      ALL_TIME.from,
      ...own.flatMap(({ name, at }) => (in_state || start.includes(name) || doubtful.includes(name) ? [] : [at])),
    );
    const mayRun = (claim: Claim): boolean =>
      in_state
        ? satisfies(claimedValue(claim), { op: "in", value: in_state.in })
        : start.includes(claim.name) && claim.at > lastEnd;
    if (own.some(mayRun)) from.set(subjectId, lastEnd);
  }
  const steps = await readSteps(view, from.keys(), { ...inputs, from: (subjectId) => from.get(subjectId) ?? 0 });
  const last = Array.from(steps, ([subjectId, own]) => [subjectId, toIntervals(view, bounds, own).at(-1)] as const);
  return new Map(
    last.flatMap(([subjectId, interval]) => (interval && !interval.end ? [[subjectId, interval] as const] : [])),
  );
}
