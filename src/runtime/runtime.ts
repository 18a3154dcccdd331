import type { View } from "../access/view.js";
import type { Database } from "../db/driver.js";
import { type DatabaseOptions, openDatabase } from "../db/open.js";
import { type Caller, type Role, requireRole } from "../identity/caller.js";
import { settle } from "../log/due.js";
import type { Work } from "../log/queue.js";
import { deleteRule, putRule } from "../log/rules.js";
import { Store } from "../log/store.js";
import { factById, withReceipt } from "../projections/facts.js";
import { quote, SensusError } from "../protocol/errors.js";
import { findUnstorable } from "../protocol/json.js";
import type { Observation } from "../protocol/observation.js";
import { newRequestId } from "../protocol/refs.js";
import { type Rule, type RuleInput, ruleSchema } from "../protocol/rule.js";
import { parse } from "../protocol/schema.js";
import { type Clock, systemClock } from "../protocol/time.js";
import { readRules } from "../signals/rules.js";
import { type Answer, prepareCall } from "../tools/call.js";
import { findTool } from "../tools/index.js";
import { type IngestResult, ingest } from "./ingest.js";

export interface RuntimeOptions {
  database: DatabaseOptions;
  /** Microseconds since 1970. */
  clock?: Clock;
}

/** All that Sensus does, for any caller. HTTP, MCP and the commands are thin doors onto this. */
export class Runtime {
  private readonly store: Store;

  constructor(
    readonly database: Database,
    readonly clock: Clock = systemClock,
  ) {
    this.store = new Store(database, clock);
  }

  static async open({ database, clock }: RuntimeOptions): Promise<Runtime> {
    return new Runtime(await openDatabase(database), clock);
  }

  ingest(caller: Caller, observations: readonly unknown[]): Promise<IngestResult[]> {
    return ingest(this.store, caller, observations);
  }

  async getObservation(caller: Caller, id: string): Promise<Observation & { received_at: string }> {
    const fact = await this.read(caller, async (view) => (findUnstorable(id) ? undefined : factById(view, id)));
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
    await this.change(caller, "admin", (commit) => putRule(commit, rule));
    return rule;
  }

  deleteRule(caller: Caller, id: string): Promise<void> {
    return this.change(caller, "admin", (commit) => deleteRule(commit, id));
  }

  listRules(caller: Caller): Promise<Rule[]> {
    return this.read(caller, readRules);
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

  private async change<Result>(caller: Caller, role: Role, work: Work<Result>): Promise<Result> {
    requireRole(caller, role);
    const result = await this.store.write(caller.tenant, work);
    await this.settle(caller.tenant);
    return result;
  }
}
