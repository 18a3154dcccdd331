import { Producer } from "../client/producer.js";
import type { Sink } from "../client/sink.js";
import { type Clock, systemClock } from "../util/time.js";
import type { Connection } from "./connection.js";

export function producerFor({ type, name }: Connection, sink: Sink, clock: Clock = systemClock): Producer {
  return new Producer({ source: { system: type, instance: name }, sink, clock });
}
