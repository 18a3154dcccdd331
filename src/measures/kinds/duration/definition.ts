import { z } from "zod";
import type { HistoryStep } from "../../../projections/read/timeline.js";
import { LIMITS } from "../../../protocol/limits.js";
import { clockSchema, nameText, spanText, stateValues } from "../../../protocol/schema.js";
import { hasNoRepeats } from "../../../util/collections.js";
import type { Running } from "../../measure.js";

const events = z.array(nameText).max(LIMITS.argumentListItems).optional();

export const durationSchema = z
  .strictObject({
    kind: z.literal("duration").optional(),
    metric: nameText,
    unit: z.enum(["second", "minute", "hour", "day"]).default("hour"),
    clock: clockSchema,
    least_change: spanText.optional(),
    people_only: z.boolean().optional(),
    start: events,
    stop: events,
    cancel: events,
    in_state: z.strictObject({ field: nameText, in: stateValues }).optional(),
  })
  .refine(
    ({ in_state, start, stop, cancel }) => (in_state ? !(start || stop || cancel) : start?.length && stop?.length),
    "must have either start and stop, or in_state",
  )
  .refine(
    ({ start = [], stop = [], cancel = [] }) => hasNoRepeats([...start, ...stop, ...cancel]),
    "must name each event once",
  );

/** What begins and ends an interval: some events, or a state's coming among some values and leaving them. */
export type Bounds = Pick<z.output<typeof durationSchema>, "start" | "stop" | "cancel" | "in_state">;

/** One timing of one subject. It is still running if it has no `end`. */
export interface Interval extends Running {
  end?: HistoryStep;
  isCancelled?: boolean;
  /** A digest of the starting event's actor, or 0. */
  author: number;
  basis: HistoryStep[];
}
