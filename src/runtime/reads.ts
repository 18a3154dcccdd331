import pLimit, { type LimitFunction } from "p-limit";
import { tooSlow } from "../db/driver.js";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { remembered } from "../util/collections.js";

/** Lets each tenant hold only a few of the database's connections, so that its reads cannot starve another's. */
export class ReadTurns {
  private readonly tenants = new Map<string, LimitFunction>();

  constructor(private readonly limitMs: number) {}

  /** `work` gets the milliseconds that are left after the wait for its turn. */
  async take<Result>(tenant: string, work: (leftMs: number) => Promise<Result>): Promise<Result> {
    const turns = remembered(this.tenants, tenant, () => pLimit(LIMITS.readsAtOnce));
    if (turns.pendingCount >= LIMITS.waitingRequests)
      throw new SensusError("RATE_LIMITED", "Too many of this tenant's reads are waiting. Try again shortly.");
    const deadline = performance.now() + this.limitMs;
    return turns(() => (performance.now() < deadline ? work(deadline - performance.now()) : Promise.reject(tooSlow())));
  }
}
