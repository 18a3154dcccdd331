import type { CheckpointPage, CheckpointRead, CheckpointWrite, GuardedCommit } from "../protocol/checkpoint.js";
import { type ErrorBody, SensusError } from "../protocol/errors.js";
import { DEFAULT_TENANT, type Observation } from "../protocol/observation.js";
import type { Sync, SyncEndInput, SyncStartInput } from "../protocol/sync.js";
import type { HeartbeatInput } from "../protocol/upkeep.js";
import { isObject } from "../util/json.js";
import { fetchPatiently, type Patience } from "./retry.js";
import type { Result, Sink } from "./sink.js";

export interface ServerOptions extends Pick<Patience, "attempts" | "signal" | "pause"> {
  url: string;
  key: string;
  tenant?: string | undefined;
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A client for a Sensus server's API. Every call is safe to repeat, so it retries through outages and rate limits. */
export class Server implements Sink {
  readonly tenant: string;
  // A `#` field is hidden at run time too, so logging a client does not show its key.
  readonly #options: ServerOptions;

  constructor(options: ServerOptions) {
    this.#options = options;
    this.tenant = options.tenant ?? DEFAULT_TENANT;
  }

  async call<Answer>(
    method: string,
    path: string,
    body?: object,
    headers: Record<string, string> = {},
  ): Promise<Answer> {
    const { url, key } = this.#options;
    const { status, text } = await fetchPatiently(
      new URL(url.replace(/\/+$/, "") + path),
      {
        method,
        headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      },
      this.#options,
    );
    const answer = jsonIn(text);
    const error = isObject(answer) ? (answer.error as ErrorBody | undefined) : undefined;
    if (error?.code) throw new SensusError(error.code, error.message, error);
    if (status >= 300 || !answer) throw new Error(`${url} answered ${status}, and not as a Sensus server does.`);
    return answer as Answer;
  }

  async ingest(observations: readonly Observation[], syncId?: string): Promise<Result[]> {
    const headers: Record<string, string> = syncId === undefined ? {} : { "sensus-sync-id": syncId };
    return (await this.call<{ results: Result[] }>("POST", "/v1/observations/batch", { observations }, headers))
      .results;
  }

  heartbeat(heartbeat: HeartbeatInput): Promise<unknown> {
    return this.call("POST", "/v1/heartbeats", heartbeat);
  }

  startSync(start: SyncStartInput): Promise<unknown> {
    return this.call("POST", "/v1/syncs", start);
  }

  async completeSync(id: string, ending: SyncEndInput): Promise<Sync> {
    return (await this.call<{ sync: Sync }>("POST", `/v1/syncs/${encodeURIComponent(id)}/complete`, ending)).sync;
  }

  abortSync(id: string): Promise<unknown> {
    return this.call("DELETE", `/v1/syncs/${encodeURIComponent(id)}`);
  }

  readCheckpoints(query: CheckpointRead): Promise<CheckpointPage> {
    return this.call("POST", "/v1/checkpoints/read", query);
  }

  writeCheckpoints(write: CheckpointWrite): Promise<unknown> {
    return this.call("POST", "/v1/checkpoints", write);
  }

  async commit(commit: GuardedCommit): Promise<Result[] | undefined> {
    return (await this.call<{ results?: Result[] }>("POST", "/v1/commits", commit)).results;
  }
}
