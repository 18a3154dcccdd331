import { z } from "zod";
import { EVERYTHING } from "../access/view.js";
import type { Outcome, Submission } from "../commands/append.js";
import { appendFacts } from "../commands/append.js";
import { refusalToActAs } from "../commands/authority.js";
import { commitGuarded } from "../commands/guarded-commit.js";
import {
  type Caller,
  refusalUnlessNamed,
  requireRole,
  requireSource,
  requireTenant,
  speaksFor,
} from "../identity/caller.js";
import { CONNECTION_MARK, commitGuardSchema, isLogKey } from "../protocol/checkpoint.js";
import { SensusError } from "../protocol/errors.js";
import { type Fact, parseProducedFact } from "../protocol/fact.js";
import { LIMITS } from "../protocol/limits.js";
import type { SourceRef } from "../protocol/observation.js";
import { invalidArgument, nameText, parse, parseShape } from "../protocol/schema.js";
import type { Store } from "../store/store.js";
import { remembered } from "../util/collections.js";
import { required } from "../util/errors.js";
import { isObject } from "../util/json.js";
import { formatTime, MINUTE, parseTime } from "../util/time.js";

export type IngestResult =
  | { observation_id: string; status: "accepted" | "duplicate"; received_at: string; generated_signals: string[] }
  | { observation_id: string; status: "rejected"; error: SensusError };

const syncHeader = z.object({ "Sensus-Sync-Id": nameText });

/** Throws unless the caller may write as this source, and use these of its checkpoints. */
export async function requireActingAs(
  store: Store,
  caller: Caller,
  source: SourceRef,
  checkpointKeys: readonly string[] = [],
): Promise<void> {
  requireRole(caller, "write");
  if (speaksFor(caller, source)) return;
  const refusal = await store.read(caller.tenant, EVERYTHING, (view) => refusalToActAs(view, caller, source));
  if (refusal) throw refusal;
  if (checkpointKeys.includes(CONNECTION_MARK)) throw refusalUnlessNamed(caller, source, "act as a connection");
  if (checkpointKeys.some(isLogKey)) throw refusalUnlessNamed(caller, source, "read checkpoints from the log");
}

function admit(store: Store, caller: Caller, input: unknown): Fact | SensusError {
  try {
    const fact = parseProducedFact(input, store.clock());
    requireTenant(caller, fact.observation.tenant_id);
    requireSource(caller, fact.observation.source);
    return fact;
  } catch (error) {
    if (error instanceof SensusError) return error;
    throw error;
  }
}

function idOf(input: unknown, index: number): string {
  const id = isObject(input) ? input.observation_id : undefined;
  return typeof id === "string" && id !== "" && id.length <= LIMITS.idBytes ? id : `batch-index:${index}`;
}

/** Checks a request's observations. `admitted` has one item for each, and `submissions` those that may be stored. */
function admitAll(
  store: Store,
  caller: Caller,
  inputs: readonly unknown[],
  syncId?: string,
): { admitted: (Fact | SensusError)[]; submissions: Submission[] } {
  requireRole(caller, "write");
  if (inputs.length > LIMITS.batchObservations) {
    throw new SensusError(
      "PAYLOAD_TOO_LARGE",
      `observations has ${inputs.length} items. Send at most ${LIMITS.batchObservations} at a time.`,
    );
  }
  if (syncId !== undefined) parse(syncHeader, { "Sensus-Sync-Id": syncId });
  const admitted = inputs.map((input) => admit(store, caller, input));
  const facts = admitted.filter((item): item is Fact => !(item instanceof SensusError));
  const submissions = facts.map(({ observation, occurredAt, body }) => ({
    observation,
    occurredAt,
    body,
    sender: caller,
    syncId,
  }));
  return { admitted, submissions };
}

/** Returns one result for each input, in order, once the accepted facts are on disk. */
export async function ingest(
  store: Store,
  caller: Caller,
  inputs: readonly unknown[],
  syncId?: string,
): Promise<IngestResult[]> {
  const { admitted, submissions } = admitAll(store, caller, inputs, syncId);
  const appended = submissions.length > 0 ? await store.share(caller.tenant, appendFacts, submissions) : [];
  let next = 0;
  const outcomes = admitted.map(
    (item): Outcome => (item instanceof SensusError ? item : required(appended[next++], "an outcome")),
  );
  return toResults(inputs, outcomes);
}

const observationList = z.looseObject({ observations: z.custom<unknown[]>(Array.isArray, "must be a list") });

/** Stores facts and checkpoints together. An invalid fact refuses all of it, or a checkpoint would claim it was said. */
export async function ingestGuarded(store: Store, caller: Caller, input: unknown): Promise<IngestResult[] | undefined> {
  const { observations, ...rest } = parseShape(observationList, input, "INVALID_ARGUMENT");
  const { admitted, submissions } = admitAll(store, caller, observations);
  const { redate_to, ...guard } = parse(commitGuardSchema, rest);
  const keys = [...guard.checkpoints, ...guard.expect].map(({ key }) => key);
  await requireActingAs(store, caller, guard.source, keys);
  const mayNotRedate = redate_to !== undefined && refusalUnlessNamed(caller, guard.source, "redate stored facts");
  if (mayNotRedate) throw mayNotRedate;
  const refusal = admitted.find((item) => item instanceof SensusError);
  if (refusal) throw refusal;
  const redateTo = redate_to === undefined ? undefined : parseTime(redate_to);
  if (redateTo !== undefined && Math.abs(redateTo - store.clock()) > LIMITS.futureSkewMinutes * MINUTE)
    throw invalidArgument("redate_to", `is not the server's ${formatTime(store.clock())}; check the producer's clock`);
  const body = JSON.stringify(guard.checkpoints) + submissions.map((fact) => fact.body).join("");
  const [outcomes] = await store.share(caller.tenant, commitGuarded, [{ ...guard, submissions, redateTo, body }]);
  return outcomes && toResults(observations, outcomes);
}

function toResults(inputs: readonly unknown[], outcomes: readonly Outcome[]): IngestResult[] {
  const times = new Map<number, string>();
  return outcomes.map((outcome, index) => {
    const observation_id = idOf(inputs[index], index);
    if (outcome instanceof SensusError) return { observation_id, status: "rejected", error: outcome };
    const { status, receivedAt, signals } = outcome;
    const received_at = remembered(times, receivedAt, () => formatTime(receivedAt));
    return { observation_id, status, received_at, generated_signals: signals };
  });
}
