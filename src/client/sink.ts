import type { CheckpointPage, CheckpointRead, CheckpointWrite, GuardedCommit } from "../protocol/checkpoint.js";
import type { ErrorBody } from "../protocol/errors.js";
import type { Observation } from "../protocol/observation.js";
import type { Sync, SyncEndInput, SyncStartInput } from "../protocol/sync.js";
import type { HeartbeatInput } from "../protocol/upkeep.js";

export type Result =
  { status: "accepted" | "duplicate" } | { status: "rejected"; error: Pick<ErrorBody, "code" | "message"> };

/** Where a producer writes: a server, or a runtime in this process. */
export interface Sink {
  readonly tenant: string;
  ingest(observations: readonly Observation[], syncId?: string): Promise<Result[]>;
  heartbeat(heartbeat: HeartbeatInput): Promise<unknown>;
  startSync(start: SyncStartInput): Promise<unknown>;
  completeSync(id: string, ending: SyncEndInput): Promise<Sync>;
  abortSync(id: string): Promise<unknown>;
  readCheckpoints(query: CheckpointRead): Promise<CheckpointPage>;
  writeCheckpoints(write: CheckpointWrite): Promise<unknown>;
  /** Stores facts and checkpoints together. It stores and returns nothing if an expected checkpoint has changed. */
  commit(commit: GuardedCommit): Promise<Result[] | undefined>;
}
