import { z } from "zod";
import { observationSchema } from "../observation.js";
import { timeSchema } from "./common.js";

export const factKindSchema = z.union(observationSchema.options.map(({ shape }) => shape.kind));

/** The `data` of an observation of any kind, as its source sent it. */
export const factDataSchema = z.union(observationSchema.options.map(({ shape }) => shape.data));

export const receivedObservationSchema = observationSchema.and(z.object({ received_at: timeSchema }));

export type FactData = z.output<typeof factDataSchema>;
export type ReceivedObservation = z.output<typeof receivedObservationSchema>;
