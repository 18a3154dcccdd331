import type { View } from "../../access/view.js";
import type { EntityRef } from "../../protocol/observation.js";
import type { DerivedState, EventStory, Pack } from "../../protocol/pack.js";
import { mapValues, remembered } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME } from "../../util/time.js";
import type { Claim, Inputs, Slot } from "../claim.js";
import { SLOT } from "../claim.js";
import { detailOf } from "../write/fold.js";
import { readEndings } from "./endings.js";
import type { FieldsOf } from "./entities.js";
import { assembleFields, readClaims, readNamedClaims } from "./entities.js";
import type { Horizon } from "./history.js";
import { TODAY } from "./history.js";
import { subjectsRunning } from "./running.js";
import type { EventStep, HistoryStep, StepRead } from "./steps.js";
import { readEvents } from "./steps.js";

/** A subject's present state is worked out from at most this many of its newest events, however long its history. */
export const NEWEST_EVENTS = 1000;

/** A change of a derived state. It has the place and policy of the event that caused it. */
export interface DerivedStep extends HistoryStep {
  value: string | undefined;
  /** The type of that event. */
  cause: string;
  /** A digest of the person whom the subject's timings are about, or 0. */
  author: number;
  /** One of the subject's events under each policy, since any of them may have had a say. */
  basis: readonly HistoryStep[];
}

/** A derived state as it stands. */
export interface DerivedValue {
  value: string;
  /** The change that gave it this value, whose `at` is since when. */
  step: DerivedStep;
  waitingOn(): EntityRef[];
}

export function findDerivedState({ states }: Pack, field: string): DerivedState | undefined {
  return states.find((state) => state.field === field);
}

/** The facts that some inputs come from: themselves, or for a derived state its events. */
export function sourceInputs(pack: Pack, inputs: Inputs): Inputs {
  const state = inputs.slot === SLOT.state ? findDerivedState(pack, inputs.names[0] ?? "") : undefined;
  return state ? { slot: SLOT.event, names: state.story.events } : inputs;
}

const reads = new WeakMap<View, { lastPos: number; stories: Map<string, Promise<Map<number, EventStep[]>>> }>();

/** Several rules and measures ask for the same events, so they share a read until the view's commit appends something. */
function shared(
  view: View,
  key: unknown[],
  read: () => Promise<Map<number, EventStep[]>>,
): Promise<Map<number, EventStep[]>> {
  const known = reads.get(view);
  const current =
    known?.lastPos === view.tenant.last_pos ? known : { lastPos: view.tenant.last_pos, stories: new Map() };
  reads.set(view, current);
  return remembered(current.stories, JSON.stringify(key), read);
}

export async function readStories(
  view: View,
  story: EventStory,
  subjectIds: readonly number[],
  { horizon = TODAY, heardSince, newest }: Pick<StepRead, "horizon" | "heardSince" | "newest"> = {},
): Promise<Map<number, EventStep[]>> {
  // A horizon in time alone is cut from the whole story afterwards, so that readers with different ones share the read.
  const isCutAfterwards = horizon.pos === TODAY.pos && newest === undefined;
  const read = { horizon: isCutAfterwards ? TODAY : horizon, heardSince, newest };
  const stories = await shared(view, [story.events, subjectIds, read], () =>
    readEvents(view, subjectIds, { ...read, names: story.events }, story.detailed),
  );
  return mapValues(stories, (events) =>
    (events.at(-1)?.at ?? 0) <= horizon.at ? events : events.filter(({ at }) => at <= horizon.at),
  );
}

/** The events that decide the present states of those subjects, of some or of all, that may have one. */
function readLiveStories(
  view: View,
  story: EventStory,
  within: readonly number[] | undefined,
): Promise<Map<number, EventStep[]>> {
  return shared(view, [story.events, within, "live"], async () => {
    const live = await subjectsRunning(view, within, { starts: story.begins, ends: story.ends });
    if (live.length === 0) return new Map();
    const resets = await readNamedClaims(
      view,
      live,
      story.resets.map((name) => ({ slot: SLOT.event, name })),
    );
    const resetAt = new Map(resets.sort((a, b) => a.at - b.at).map(({ subjectId, at }) => [subjectId, at]));
    const from = (subjectId: number): Micros => resetAt.get(subjectId) ?? ALL_TIME.from;
    const stories = await readEvents(view, live, { names: story.events, from, newest: NEWEST_EVENTS }, story.detailed);
    // A cut story has lost the event that began it.
    const cut = [...stories].flatMap(([subjectId, events]) => (events.length < NEWEST_EVENTS ? [] : subjectId));
    for (const [subjectId, [begin]] of await readEvents(view, cut, { names: story.begins, newest: 1 }))
      if (begin && !stories.get(subjectId)?.some(({ pos }) => pos === begin.pos))
        stories.get(subjectId)?.unshift(begin);
    return stories;
  });
}

const followed = new WeakMap<readonly EventStep[], Map<DerivedState, DerivedStep[]>>();

/** The changes of a derived state, oldest first. Several measures may ask for those of one shared read. */
export function derivedSteps(state: DerivedState, events: readonly EventStep[]): DerivedStep[] {
  return remembered(
    remembered(followed, events, () => new Map<DerivedState, DerivedStep[]>()),
    state,
    () => follow(state, events),
  );
}

function follow(state: DerivedState, events: readonly EventStep[]): DerivedStep[] {
  const author =
    events.find(({ type, actorKey }) => actorKey !== 0 && state.story.authorFrom.includes(type))?.actorKey ?? 0;
  const basis = [...new Map(events.map((event) => [event.policy, event])).values()];
  const steps: DerivedStep[] = [];
  for (const { event, value } of state.follow(events)) {
    if (value === steps.at(-1)?.value) continue;
    const { subjectId, at, seq, pos, policy, type } = event;
    steps.push({
      subjectId,
      at,
      seq,
      pos,
      policy,
      name: state.field,
      detail: detailOf(value),
      value,
      cause: type,
      author,
      basis,
    });
  }
  return steps;
}

/** The changes of a derived state that lead to its present value, for the subjects that may have one. */
export async function readLiveSteps(
  view: View,
  state: DerivedState,
  within: readonly number[] | undefined,
): Promise<Map<number, DerivedStep[]>> {
  return mapValues(await readLiveStories(view, state.story, within), (events) => derivedSteps(state, events));
}

/**
 * The value of a derived state, for each of some subjects or of all that has one. With a horizon it is the value then.
 * Today, a subject that is archived or deleted, or lies in something that is, has none.
 */
export async function readDerivedValues(
  view: View,
  state: DerivedState,
  within: readonly number[] | undefined,
  horizon?: Horizon,
): Promise<Map<number, DerivedValue>> {
  const stories = await (horizon
    ? readStories(view, state.story, within ?? [], { horizon })
    : readLiveStories(view, state.story, within));
  const endings = await readEndings(view, horizon ? [] : [...stories.keys()]);
  const values = new Map<number, DerivedValue>();
  for (const [subjectId, events] of stories) {
    const step = lasting(derivedSteps(state, events)).at(-1);
    if (step?.value === undefined || endings.get(subjectId)?.cause) continue;
    values.set(subjectId, { value: step.value, step, waitingOn: () => state.waitingOn?.(events) ?? [] });
  }
  return values;
}

/** Leaves out a value that is replaced at the same instant, and then one that only repeats the value before it. */
export function lasting(steps: readonly DerivedStep[]): DerivedStep[] {
  return steps
    .filter((step, index) => steps[index + 1]?.at !== step.at)
    .filter((step, index, all) => step.value !== all[index - 1]?.value);
}

/** The derived states that are shown, as claims that rank and print like those of a source. Each cites its cause. */
export async function derivedClaims(view: View, subjectIds: readonly number[], horizon?: Horizon): Promise<Claim[]> {
  const shown = view.pack.states.filter(({ isHidden }) => !isHidden);
  const found = await Promise.all(shown.map((state) => readDerivedValues(view, state, subjectIds, horizon)));
  return found.flatMap((values) =>
    Array.from(
      values.values(),
      ({ value, step: { subjectId, at, seq, pos, policy, name } }): Claim => ({
        subjectId,
        slot: SLOT.state,
        name,
        item: 0,
        policy,
        at,
        seq,
        pos,
        value: JSON.stringify(value),
      }),
    ),
  );
}

/** An entity's fields up to its states, with the derived ones among those. */
export async function readFieldsWithStates(
  view: View,
  subjectIds: readonly number[],
  from: Slot = SLOT.seen,
): Promise<FieldsOf> {
  const claims = await Promise.all([readClaims(view, subjectIds, from, SLOT.state), derivedClaims(view, subjectIds)]);
  return assembleFields(view, claims.flat());
}
