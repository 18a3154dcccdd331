import type { IncomingHttpHeaders } from "node:http";
import type { Observation } from "../protocol/observation.js";
import type { Micros } from "../protocol/time.js";
import type { Connection } from "./connection.js";

export interface Delivery {
  connection: Connection;
  tenant: string;
  receivedAt: Micros;
}

/** What is particular to one vendor's webhooks. */
export interface HookReceiver {
  isAuthentic(headers: IncomingHttpHeaders, secret: string): boolean;
  /** Says how to mend a delivery that is not. */
  mend: string;
  /** A pure mapping. Events that Sensus does not follow give no observations. */
  toObservations(body: unknown, delivery: Delivery): Observation[];
}
