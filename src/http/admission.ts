import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";

interface Load {
  requests: number;
  bytes: number;
}

/**
 * Limits the writes that have been accepted but not finished, before their bodies are parsed. Each tenant may use only
 * part of the total.
 */
export class Admission {
  readonly total: Load = { requests: 0, bytes: 0 };
  private readonly tenants = new Map<string, Load>();

  /** Counts `work` against the limits until it ends, even if its caller has hung up. */
  async admit<Result>(tenant: string, bytes: number, work: () => Promise<Result>): Promise<Result> {
    const own = this.tenants.get(tenant) ?? { requests: 0, bytes: 0 };
    if (own.requests >= LIMITS.waitingRequests || own.bytes + bytes > LIMITS.waitingBytes)
      throw new SensusError("RATE_LIMITED", "Too many of this tenant's writes are waiting. Send fewer at once.");
    // A tenant with little waiting is admitted even when the server is full, so that others' floods cannot shut it out.
    if (this.total.bytes + bytes > 2 * LIMITS.waitingBytes && own.bytes + bytes > LIMITS.observationBytes)
      throw new SensusError("TEMPORARILY_UNAVAILABLE", "The server has too many writes waiting. Try again shortly.", {
        cause: "The write queue is full",
      });
    const shift = (sign: number): void => {
      for (const load of [own, this.total])
        Object.assign(load, { requests: load.requests + sign, bytes: load.bytes + sign * bytes });
    };
    this.tenants.set(tenant, own);
    shift(1);
    try {
      return await work();
    } finally {
      shift(-1);
    }
  }
}
