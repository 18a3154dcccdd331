import type { View } from "../../access/view.js";
import { exists, ints, sql } from "../../db/sql.js";
import type { Claim } from "../../projections/claim.js";
import { claimedValue, SLOT } from "../../projections/claim.js";
import { onField, valueTest } from "../../projections/read/candidates.js";
import {
  derivedSteps,
  findDerivedState,
  NEWEST_EVENTS,
  readLiveSteps,
  readStories,
} from "../../projections/read/derived.js";
import { readEndings } from "../../projections/read/endings.js";
import { readClaims } from "../../projections/read/entities.js";
import type { Horizon } from "../../projections/read/history.js";
import { satisfies } from "../../projections/read/predicate.js";
import { subjectsRunning } from "../../projections/read/running.js";
import type { EventStep, StepRead } from "../../projections/read/steps.js";
import { readEvents, readSteps } from "../../projections/read/steps.js";
import type { ClockKind } from "../../protocol/schema.js";
import { groupBy, mapValues } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME } from "../../util/time.js";
import type { Timer } from "../measure.js";
import type { Bounds, Interval } from "./bounds.js";
import { inputsOf } from "./bounds.js";
import { eventIntervals, readsAttributes } from "./events.js";
import { derivedIntervals, stateIntervals } from "./states.js";

const STEPS_PER_INTERVAL = 10;

type ReadBounds = Pick<StepRead, "horizon" | "heardSince" | "newest" | "from">;

async function readByEvents(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
  read: ReadBounds,
): Promise<Map<number, EventStep[]>> {
  const { names } = inputsOf(view.pack, bounds);
  return readEvents(view, subjectIds, { ...read, names }, readsAttributes(bounds) ? names : []);
}

/** Each subject's intervals, in the order of their starts. */
export async function readIntervals(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
  read: ReadBounds = {},
): Promise<Map<number, Interval[]>> {
  const { in_state } = bounds;
  if (!in_state)
    return mapValues(await readByEvents(view, bounds, subjectIds, read), (events) => eventIntervals(bounds, events));
  const state = findDerivedState(view.pack, in_state.field);
  if (state)
    return mapValues(await readStories(view, state.story, subjectIds, read), (events) =>
      derivedIntervals(in_state, derivedSteps(state, events)),
    );
  const steps = await readSteps(view, subjectIds, { ...read, slot: SLOT.state, names: [in_state.field] });
  return mapValues(steps, (own) => stateIntervals(view, in_state, own));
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
  const { in_state } = bounds;
  if (in_state) {
    // A state depends on all that came before. A derived one is cut where its present value is.
    const isDerived = findDerivedState(view.pack, in_state.field) !== undefined;
    return readIntervals(view, bounds, subjectIds, { horizon, newest: isDerived ? NEWEST_EVENTS : undefined });
  }
  const intervals = new Map<number, Interval[]>();
  const tooShort: number[] = [];
  const longest = readsAttributes(bounds) ? NEWEST_EVENTS : Number.POSITIVE_INFINITY;
  for (const [subjectId, events] of await readByEvents(view, bounds, subjectIds, { horizon, newest })) {
    const isCut = events.length >= newest;
    // The first interval of a cut history may really have begun earlier, so it is dropped unless an end came before it.
    const whole = eventIntervals(bounds, events).filter(({ basis }) => !isCut || basis.length > 0);
    const finished = whole.filter(({ end, isCancelled }) => end && !isCancelled);
    if (isCut && finished.length <= count && newest < longest) tooShort.push(subjectId);
    else intervals.set(subjectId, whole);
  }
  if (tooShort.length === 0) return intervals;
  return new Map([...intervals, ...(await readNewestIntervals(view, bounds, tooShort, horizon, count, 8 * newest))]);
}

/** From when each subject's history must be read for its running interval. One that can have none is left out. */
async function whereRunning(view: View, bounds: Bounds, subjectIds: readonly number[]): Promise<Map<number, Micros>> {
  const { in_state, start = [] } = bounds;
  const { slot, names } = inputsOf(view.pack, bounds);
  const claims = (await readClaims(view, subjectIds, slot, slot)).filter(({ name }) => names.includes(name));
  // A claim says neither who acted nor with what attributes, so it does not always prove that an interval ended.
  const doubtful = view.readSettings.directives.bots.size > 0 ? view.pack.peopleOnlyEvents : [];
  const ends = (name: string): boolean =>
    !in_state && !readsAttributes(bounds) && !start.includes(name) && !doubtful.includes(name);
  const from = new Map<number, Micros>();
  for (const [subjectId, own] of groupBy(claims, (claim) => claim.subjectId)) {
    const lastEnd = Math.max(ALL_TIME.from, ...own.flatMap(({ name, at }) => (ends(name) ? [at] : [])));
    const mayRun = (claim: Claim): boolean =>
      in_state
        ? satisfies(claimedValue(claim), { op: "in", value: in_state.in })
        : start.includes(claim.name) && claim.at > lastEnd;
    if (own.some(mayRun)) from.set(subjectId, lastEnd);
  }
  return from;
}

/** Each subject's oldest running interval. */
export async function readOpenIntervals(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
): Promise<Map<number, Interval>> {
  const { in_state } = bounds;
  const state = in_state && findDerivedState(view.pack, in_state.field);
  let all: Map<number, Interval[]>;
  if (state)
    all = mapValues(await readLiveSteps(view, state, subjectIds), (steps) => derivedIntervals(in_state, steps));
  else {
    const from = await whereRunning(view, bounds, subjectIds);
    all = await readIntervals(view, bounds, [...from.keys()], { from: (subjectId) => from.get(subjectId) ?? 0 });
  }
  const open = mapValues(all, (own) => own.find(({ end }) => !end));
  return new Map([...open].filter((pair): pair is [number, Interval] => pair[1] !== undefined));
}

/** Those of the subjects that may have had a running interval at `after` or later. Most have long been done. */
export async function subjectsRunningSince(
  view: View,
  bounds: Bounds,
  subjectIds: readonly number[],
  after: Micros,
): Promise<number[]> {
  const { in_state, start = [], stop = [], cancel = [] } = bounds;
  const story = in_state && findDerivedState(view.pack, in_state.field)?.story;
  if (story) return subjectsRunning(view, subjectIds, { starts: story.begins, ends: story.ends, after });
  if (!in_state) {
    const ends = readsAttributes(bounds)
      ? []
      : [...stop, ...cancel].filter((name) => !view.pack.peopleOnlyEvents.includes(name));
    return subjectsRunning(view, subjectIds, { starts: start, ends, after });
  }
  const field = { slot: SLOT.state, name: in_state.field };
  const mayRun = sql`${onField(view, "k", field)} AND k.subject = w.value AND (k.at >= ${after} OR ${valueTest(field, in_state.in).on("k.sort_key")})`;
  const rows = await view.all<{ value: number }>(
    sql`SELECT w.value FROM ${ints(subjectIds)} w WHERE ${exists("claims", "k", mayRun)}`,
  );
  return rows.map(({ value }) => value);
}

/** Drops the running intervals of subjects that have ended. They never will, and would look like ever longer waits. */
export async function withoutAbandoned(
  view: View,
  intervals: ReadonlyMap<number, Interval[]>,
): Promise<Map<number, Interval[]>> {
  const running = [...intervals].flatMap(([subjectId, own]) => (own.some(({ end }) => !end) ? subjectId : []));
  const endings = await readEndings(view, running);
  return mapValues(intervals, (own) => own.filter(({ start, end }) => end || !endings.get(start.subjectId)?.cause));
}

export function timerOf(bounds: Bounds, clock: ClockKind): Timer {
  return { clock, readRunning: (view, subjectIds) => readOpenIntervals(view, bounds, subjectIds) };
}
