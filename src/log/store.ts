import type { Reader } from "../access/policy.js";
import { EVERYTHING, View } from "../access/view.js";
import type { Database } from "../db/driver.js";
import { readTenant } from "../db/tenants.js";
import type { Fact } from "../protocol/fact.js";
import type { Clock } from "../protocol/time.js";
import type { Outcome } from "./append.js";
import { TenantCache } from "./cache.js";
import { Commit } from "./commit.js";
import { type Work, WriteQueue } from "./queue.js";

/** A database as tenants: each with one queue of writes, and reads that see one snapshot as one reader. */
export class Store {
  private readonly tenants = new Map<string, { cache: TenantCache; queue: WriteQueue }>();
  private readonly subjectIds = new Map<string, number>();

  constructor(
    readonly database: Database,
    readonly clock: Clock,
  ) {}

  read<Result>(
    name: string,
    reader: Reader | typeof EVERYTHING,
    work: (view: View) => Promise<Result>,
  ): Promise<Result> {
    const { policies } = this.stateOf(name).cache;
    return this.database.read(async (snapshot) => {
      const tenant = await readTenant(snapshot, name);
      await policies.catchUp(snapshot, tenant);
      return work(new View(snapshot, tenant, policies, reader === EVERYTHING ? reader : policies.maskFor(reader)));
    });
  }

  append(name: string, facts: readonly Fact[]): Promise<Outcome[]> {
    return this.stateOf(name).queue.append(facts);
  }

  write<Result>(name: string, work: Work<Result>): Promise<Result> {
    return this.stateOf(name).queue.run(work);
  }

  /** Finishes the writes that were accepted. */
  async close(): Promise<void> {
    for (const { queue } of this.tenants.values()) await queue.idle();
    await this.database.close();
  }

  private stateOf(name: string): { cache: TenantCache; queue: WriteQueue } {
    let state = this.tenants.get(name);
    if (!state) {
      const cache = new TenantCache(this.subjectIds);
      const queue = new WriteQueue((work) =>
        this.database.write(async (transaction) => {
          const commit = await Commit.begin(transaction, name, cache, this.clock);
          const result = await work(commit);
          commit.end();
          return result;
        }),
      );
      state = { cache, queue };
      this.tenants.set(name, state);
    }
    return state;
  }
}
