import { hasAttributes, pickDimensions } from "../../projections/read/predicate.js";
import type { EventStep, HistoryStep } from "../../projections/read/steps.js";
import { remembered } from "../../util/collections.js";
import { canonicalJson } from "../../util/json.js";
import type { Bounds, Interval } from "./bounds.js";

const ROLES = ["start", "stop", "cancel"] as const;

interface Track {
  running?: Interval | undefined;
  lastEnd?: HistoryStep;
}

/** Whether the bounds need the content of their events, and not just their types. */
export function readsAttributes({ start_when, stop_when, cancel_when, by }: Bounds): boolean {
  return Boolean(start_when || stop_when || cancel_when || by?.length);
}

/** The intervals that one subject's events make, in the order of their starts. */
export function eventIntervals(bounds: Bounds, events: readonly EventStep[]): Interval[] {
  const roleOf = ({ type, attributes }: EventStep): number =>
    ROLES.findIndex((role) => bounds[role]?.includes(type) && hasAttributes(attributes, bounds[`${role}_when`] ?? {}));
  const inOrder = events
    .map((event) => ({ event, role: roleOf(event) }))
    .filter(({ role }) => role >= 0)
    .sort((a, b) => a.event.at - b.event.at || a.role - b.role);
  const intervals: Interval[] = [];
  const tracks = new Map<string, Track>();
  for (const { event, role } of inOrder) {
    const dimensions = bounds.by && pickDimensions(event.attributes, bounds.by);
    const track = remembered(tracks, dimensions ? canonicalJson(dimensions) : "", (): Track => ({}));
    if (role > 0) {
      if (track.running) Object.assign(track.running, { end: event, isCancelled: ROLES[role] === "cancel" });
      [track.running, track.lastEnd] = [undefined, event];
    } else if (!track.running) {
      track.running = { start: event, author: event.actorKey, basis: track.lastEnd ? [track.lastEnd] : [], dimensions };
      intervals.push(track.running);
    }
  }
  return intervals;
}
