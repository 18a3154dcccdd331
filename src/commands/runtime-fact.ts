import { randomUUID } from "node:crypto";
import { type Fact, parseFact } from "../protocol/fact.js";
import { PROTOCOL, type SourceRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";
import type { Micros } from "../util/time.js";
import { formatTime } from "../util/time.js";

/** Makes a fact that the runtime itself states, dated now. Its id is random, so that no producer can have taken it. */
export function runtimeFact(
  { tenant, receivedAt }: Commit,
  source: SourceRef,
  content: object,
  at: Micros = receivedAt,
): Fact {
  const now = formatTime(at);
  return parseFact({
    spec_version: PROTOCOL,
    observation_id: randomUUID(),
    tenant_id: tenant.name,
    occurred_at: now,
    observed_at: now,
    source,
    ...content,
  });
}
