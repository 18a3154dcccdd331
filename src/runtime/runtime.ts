import { EVERYTHING, type View } from "../access/view.js";
import type { Sink } from "../client/sink.js";
import type { Database } from "../db/driver.js";
import { type DatabaseOptions, openDatabase } from "../db/open.js";
import { type Caller, type Role, requireRole, requireTenant } from "../identity/caller.js";
import { acknowledge } from "../log/acknowledge.js";
import { apply, type Declared, type Plan, planApply } from "../log/apply.js";
import { backtest, type Episode } from "../log/backtest.js";
import { readCheckpoints, writeCheckpoints } from "../log/checkpoints.js";
import { scrub, settle } from "../log/due.js";
import { type ErasureResult, erase } from "../log/erasure/erase.js";
import type { Work } from "../log/queue.js";
import { type OnProgress, rebuild } from "../log/rebuild.js";
import { deleteRule, putRule } from "../log/rules.js";
import { putSettings } from "../log/settings.js";
import { takeHeartbeat } from "../log/sources.js";
import { Store } from "../log/store.js";
import { abortSync, completeSync, startSync } from "../log/syncs/lifecycle.js";
import { readSync, unknownSync } from "../log/syncs/read.js";
import { exportLog } from "../log/transfer/export.js";
import { importLog } from "../log/transfer/import.js";
import { type Verification, verify } from "../log/verify.js";
import { standingFact, withReceipt } from "../projections/facts.js";
import {
  type CheckpointPage,
  type CheckpointRead,
  type CheckpointWrite,
  checkpointReadSchema,
  checkpointWriteSchema,
} from "../protocol/checkpoint.js";
import { type Erasure, erasureSchema } from "../protocol/erasure.js";
import { quote, SensusError } from "../protocol/errors.js";
import { findUnstorable } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import type { Observation } from "../protocol/observation.js";
import { readRecords } from "../protocol/records.js";
import { newRequestId } from "../protocol/refs.js";
import { type Rule, type RuleInput, ruleSchema } from "../protocol/rule.js";
import { parse } from "../protocol/schema.js";
import { type Settings, type SettingsInput, settingsSchema } from "../protocol/settings.js";
import type { Signal } from "../protocol/signal.js";
import { type Sync, type SyncEndInput, type SyncStartInput, syncEndSchema, syncStartSchema } from "../protocol/sync.js";
import { type Clock, systemClock } from "../protocol/time.js";
import {
  type Acknowledgement,
  acknowledgementSchema,
  type HeartbeatInput,
  heartbeatSchema,
} from "../protocol/upkeep.js";
import { requireSignal } from "../signals/read.js";
import { readRules } from "../signals/rules.js";
import { showSignal } from "../signals/show.js";
import { type Answer, prepareCall } from "../tools/call.js";
import { findTool } from "../tools/index.js";
import { type IngestResult, ingest } from "./ingest.js";

const SCRUB_WAIT_MS = 5000;

/** An id that no database could store names no sync. */
function knownSyncId(id: string): string {
  if (findUnstorable(id)) throw unknownSync(id);
  return id;
}

export interface RuntimeOptions {
  database: DatabaseOptions;
  /** Microseconds since 1970. */
  clock?: Clock;
}

/** All that Sensus does, for any caller. HTTP, MCP and the commands are thin doors onto this. */
export class Runtime {
  /** For the parts of the program that run beside the doors, such as notifications. */
  readonly store: Store;

  constructor(
    readonly database: Database,
    readonly clock: Clock = systemClock,
  ) {
    this.store = new Store(database, clock);
  }

  static async open({ database, clock }: RuntimeOptions): Promise<Runtime> {
    return new Runtime(await openDatabase(database), clock);
  }

  /** With `syncId`, the observations are members of that sync. */
  ingest(caller: Caller, observations: readonly unknown[], syncId?: string): Promise<IngestResult[]> {
    return ingest(this.store, caller, observations, syncId);
  }

  /** Lets a `Producer` write here as it would to a server. */
  sinkFor(caller: Caller): Sink {
    return {
      tenant: caller.tenant,
      ingest: (observations, syncId) => this.ingest(caller, observations, syncId),
      heartbeat: (heartbeat) => this.heartbeat(caller, heartbeat),
      startSync: (start) => this.startSync(caller, start),
      completeSync: (id, ending) => this.completeSync(caller, id, ending),
      abortSync: (id) => this.abortSync(caller, id),
      readCheckpoints: (query) => this.readCheckpoints(caller, query),
      writeCheckpoints: (write) => this.writeCheckpoints(caller, write),
    };
  }

  async getObservation(caller: Caller, id: string): Promise<Observation & { received_at: string }> {
    const fact = await this.read(caller, async (view) => (findUnstorable(id) ? undefined : standingFact(view, id)));
    if (!fact) throw new SensusError("NOT_FOUND", `No observation that you may see has the id ${quote(id)}.`);
    return withReceipt(fact);
  }

  async callTool(
    caller: Caller,
    name: string,
    args: unknown = {},
    requestId: string = newRequestId(),
  ): Promise<Answer> {
    const answer = prepareCall(findTool(name), args, requestId);
    return this.read(caller, (view) => answer(view, this.clock()));
  }

  /** Stores or replaces a rule, and resolves once the existing data has been judged by it. */
  async putRule(caller: Caller, input: RuleInput): Promise<Rule> {
    requireRole(caller, "admin");
    const rule = parse(ruleSchema, input);
    await this.change(caller, (commit) => putRule(commit, rule));
    return rule;
  }

  deleteRule(caller: Caller, id: string): Promise<void> {
    return this.change(caller, (commit) => deleteRule(commit, id));
  }

  /** The tenant's own, without the built-in ones. */
  listRules(caller: Caller): Promise<Rule[]> {
    return this.read(caller, readRules);
  }

  getSettings(caller: Caller): Promise<Settings> {
    return this.read(caller, async (view) => view.terms.settings);
  }

  /** Replaces all settings, and resolves once the rules have been judged under them. */
  async putSettings(caller: Caller, input: SettingsInput): Promise<Settings> {
    requireRole(caller, "admin");
    const settings = parse(settingsSchema, input);
    await this.change(caller, (commit) => putSettings(commit, settings));
    return settings;
  }

  /** Brings the stored rules and settings into line with a config file's, in one commit, and says what that took. */
  async apply(caller: Caller, declared: Declared, { dryRun }: { dryRun?: boolean | undefined } = {}): Promise<Plan> {
    if (dryRun) return this.readAll(caller, (view) => planApply(view, declared));
    return this.change(caller, (commit) => apply(commit, declared));
  }

  /** What a rule would have raised over the history that the caller may see, under these settings or the stored ones. */
  backtest(caller: Caller, input: RuleInput, settings?: Settings, onProgress?: OnProgress): Promise<Episode[]> {
    return this.read(caller, (view) =>
      backtest(view, parse(ruleSchema, input), settings ?? view.terms.settings, this.clock(), onProgress),
    );
  }

  /** Acknowledges a Signal, with `until` for a while. Without `input`, opens it again. */
  async acknowledge(caller: Caller, id: string, input: Acknowledgement | undefined): Promise<Signal> {
    const given = input === undefined ? undefined : parse(acknowledgementSchema, input);
    requireTenant(caller, given?.tenant_id ?? caller.tenant);
    return this.write(caller, "triage", async (commit) => {
      await acknowledge(commit, caller.reader, id, given);
      await commit.flush();
      const view = await commit.viewAs(caller.reader);
      return showSignal(view, await requireSignal(view, id));
    });
  }

  /** A source is alive, though it may have found nothing, or it is failing. */
  async heartbeat(caller: Caller, input: HeartbeatInput): Promise<void> {
    const heartbeat = parse(heartbeatSchema, input);
    requireTenant(caller, heartbeat.tenant_id ?? caller.tenant);
    await this.write(caller, "write", (commit) => takeHeartbeat(commit, heartbeat));
  }

  async readCheckpoints(caller: Caller, input: CheckpointRead): Promise<CheckpointPage> {
    requireRole(caller, "write");
    const query = parse(checkpointReadSchema, input);
    return this.store.read(caller.tenant, EVERYTHING, (view) => readCheckpoints(view, query));
  }

  async writeCheckpoints(caller: Caller, input: CheckpointWrite): Promise<void> {
    const write = parse(checkpointWriteSchema, input);
    await this.write(caller, "write", async (commit) => writeCheckpoints(commit, write));
  }

  async startSync(caller: Caller, input: SyncStartInput): Promise<Sync> {
    const start = parse(syncStartSchema, input);
    requireTenant(caller, start.tenant_id);
    return this.write(caller, "write", (commit) => startSync(commit, start));
  }

  async completeSync(caller: Caller, id: string, input: SyncEndInput): Promise<Sync> {
    const ending = parse(syncEndSchema, input);
    return this.write(caller, "write", (commit) => completeSync(commit, knownSyncId(id), ending));
  }

  abortSync(caller: Caller, id: string): Promise<Sync> {
    return this.write(caller, "write", (commit) => abortSync(commit, knownSyncId(id)));
  }

  /** For writers only, since its counts take in facts that a reader may not see. */
  async getSync(caller: Caller, id: string): Promise<Sync> {
    requireRole(caller, "write");
    return (await this.store.read(caller.tenant, EVERYTHING, (view) => readSync(view, knownSyncId(id)))).sync;
  }

  /** Erases whatever the caller's clearance, and resolves once a SQLite file holds none of the bytes. */
  async erase(caller: Caller, input: Erasure): Promise<ErasureResult> {
    const erasure = parse(erasureSchema, input);
    requireTenant(caller, erasure.tenant_id ?? caller.tenant);
    const result = await this.write(caller, "admin", (commit) => erase(commit, erasure));
    if (await scrub(this.store, caller.tenant, SCRUB_WAIT_MS)) return result;
    throw new SensusError(
      "TEMPORARILY_UNAVAILABLE",
      "It is erased from every answer, but a long read keeps its bytes in the file. Sensus keeps trying; repeat this request to be sure.",
      { cause: "A long read kept an erasure from clearing the file" },
    );
  }

  /** Recomputes every projection while reads and writes go on. Gives the number of log entries. */
  async rebuild(caller: Caller, onProgress?: OnProgress): Promise<number> {
    requireRole(caller, "admin");
    return rebuild(this.store, caller.tenant, onProgress);
  }

  /** Compares the projections with a replay of the log, and changes nothing. */
  verify(caller: Caller, onProgress?: OnProgress): Promise<Verification> {
    return this.readAll(caller, (view) => verify(view, onProgress));
  }

  /** Hands the whole log to `write` as JSON Lines, whatever the caller's clearance. Gives the number of entries. */
  exportLog(
    caller: Caller,
    write: (chunks: AsyncIterable<string>) => Promise<unknown>,
    onProgress?: OnProgress,
  ): Promise<number> {
    return this.readAll(caller, async (view) => {
      await write(exportLog(view, onProgress));
      return view.tenant.last_pos;
    });
  }

  /** Loads an export into the caller's tenant, which must be empty: all of it, or nothing. */
  async importLog(caller: Caller, bytes: AsyncIterable<Uint8Array>, onProgress?: OnProgress): Promise<number> {
    requireRole(caller, "admin");
    return importLog(this.store, caller.tenant, readRecords(bytes, LIMITS.exportLineBytes), onProgress);
  }

  /** Does the work that is due, such as judging by a rule that was stored just before a crash. */
  settle(tenant: string): Promise<void> {
    return settle(this.store, tenant);
  }

  /** Finishes the writes that were accepted, then lets go of the database. */
  close(): Promise<void> {
    return this.store.close();
  }

  private async read<Result>(caller: Caller, work: (view: View) => Promise<Result>): Promise<Result> {
    requireRole(caller, "read");
    return this.store.read(caller.tenant, caller.reader, work);
  }

  private async readAll<Result>(caller: Caller, work: (view: View) => Promise<Result>): Promise<Result> {
    requireRole(caller, "admin");
    return this.store.read(caller.tenant, EVERYTHING, work);
  }

  private async write<Result>(caller: Caller, role: Role, work: Work<Result>): Promise<Result> {
    requireRole(caller, role);
    return this.store.write(caller.tenant, work);
  }

  /** A write that leaves work due, which is finished before this resolves. */
  private async change<Result>(caller: Caller, work: Work<Result>): Promise<Result> {
    const result = await this.write(caller, "admin", work);
    await this.settle(caller.tenant);
    return result;
  }
}
