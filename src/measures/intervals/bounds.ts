import { z } from "zod";
import type { Inputs } from "../../projections/claim.js";
import { SLOT } from "../../projections/claim.js";
import { findDerivedState, sourceInputs } from "../../projections/read/derived.js";
import type { HistoryStep } from "../../projections/read/steps.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Dimensions } from "../../protocol/observation.js";
import type { Pack } from "../../protocol/pack.js";
import { attributeValuesSchema, nameText, stateValues, typeText } from "../../protocol/schema.js";
import { distinct, hasNoRepeats } from "../../util/collections.js";
import type { Running } from "../measure.js";

export const eventNames = z.array(nameText).max(LIMITS.argumentListItems).optional();

/** The part of a definition that says what begins and ends an interval: events, or a state's values. */
export const boundsShape = {
  start: eventNames,
  stop: eventNames,
  cancel: eventNames,
  /** With these, an event counts for its list only if it has these attribute values. */
  start_when: attributeValuesSchema.optional(),
  stop_when: attributeValuesSchema.optional(),
  cancel_when: attributeValuesSchema.optional(),
  /** Events that differ in these attributes belong to separate intervals, which may overlap. */
  by: z.array(nameText).max(LIMITS.checkAttributes).optional(),
  in_state: z
    .strictObject({
      field: nameText,
      in: stateValues,
      /** For a derived state, an interval that any other event ends is cancelled. */
      ended_by: eventNames,
      /** Samples have the value that the interval began with as a dimension of this name. */
      dimension: nameText.optional(),
    })
    .optional(),
  /** Subjects of these types are left out. */
  except_types: z.array(typeText).max(LIMITS.argumentListItems).optional(),
};

export type Bounds = z.output<z.ZodObject<typeof boundsShape>>;

export function checkBounds(bounds: Bounds, context: z.RefinementCtx): void {
  const { in_state, start = [], stop = [], cancel = [], start_when, stop_when, cancel_when, by } = bounds;
  const isByEvents = Boolean(
    bounds.start || bounds.stop || bounds.cancel || start_when || stop_when || cancel_when || by,
  );
  if (in_state ? isByEvents : start.length === 0 || stop.length === 0)
    context.addIssue("must have either start and stop, or in_state");
  const unconditional = [start_when ? [] : start, stop_when ? [] : stop, cancel_when ? [] : cancel].flat();
  if (!hasNoRepeats(unconditional)) context.addIssue("must name each event once");
}

/** The events or the state field that the intervals are made from. For a derived state, those are its events. */
export function inputsOf(pack: Pack, { in_state, start = [], stop = [], cancel = [] }: Bounds): Inputs {
  return sourceInputs(
    pack,
    in_state
      ? { slot: SLOT.state, names: [in_state.field] }
      : { slot: SLOT.event, names: distinct([...start, ...stop, ...cancel]) },
  );
}

/** One timing of one subject. It is still running if it has no `end`. */
export interface Interval extends Running {
  end?: HistoryStep;
  isCancelled?: boolean;
  /** A digest of the person whom it is about, or 0. */
  author: number;
  basis: HistoryStep[];
  dimensions?: Dimensions | undefined;
}

/** The inputs without one of which a subject has no interval. */
export function triggersOf(pack: Pack, bounds: Bounds): Inputs {
  const starts = bounds.start ?? findDerivedState(pack, bounds.in_state?.field ?? "")?.story.begins;
  return starts ? { slot: SLOT.event, names: starts } : inputsOf(pack, bounds);
}
