import { SensusError } from "../protocol/errors.js";
import { requireFewValues } from "../protocol/input.js";
import { LIMITS } from "../protocol/limits.js";
import { remembered } from "../util/collections.js";

/** A body of many small values grows the most when it is parsed, so each value counts as at least this many bytes. */
const BYTES_PER_VALUE = 16;

interface Load {
  requests: number;
  bytes: number;
}

/** A body that is still arriving. */
interface Arrival {
  own: Load;
  bytes: number;
  startedAt: number;
  cutOff(refusal: SensusError): void;
}

export interface BodyMeter {
  add(bytes: number): void;
  /** Stops counting the body. It may be called again. */
  release(): void;
}

function tooManyWaiting(): SensusError {
  return new SensusError("RATE_LIMITED", "Too many of this tenant's writes are waiting. Send fewer at once.");
}

/**
 * Limits the bodies that are being read, and the writes that have been accepted but not finished. Each allowance, such
 * as a tenant's or a connection's, may use only part of the total.
 */
export class Admission {
  readonly total: Load = { requests: 0, bytes: 0 };
  private readonly allowances = new Map<string, Load>();
  private readonly arrivals = new Set<Arrival>();

  /** Counts `work` against the limits until it ends, even if its caller has hung up. Call it before `json` is parsed. */
  async admit<Result>(allowance: string, json: Uint8Array | undefined, work: () => Promise<Result>): Promise<Result> {
    const bytes = json ? Math.max(json.length, requireFewValues(json) * BYTES_PER_VALUE) : 0;
    const own = this.loadOf(allowance);
    const refusal = own.requests >= LIMITS.waitingRequests ? tooManyWaiting() : this.makeRoom(own, bytes);
    if (refusal) throw refusal;
    this.shift(own, 1, bytes);
    try {
      return await work();
    } finally {
      this.shift(own, -1, -bytes);
    }
  }

  /** Counts a body while it arrives. `cutOff` is called if it has to give up its room. */
  meter(allowance: string, cutOff: Arrival["cutOff"]): BodyMeter {
    const arrival = { own: this.loadOf(allowance), bytes: 0, startedAt: performance.now(), cutOff };
    this.arrivals.add(arrival);
    return {
      add: (bytes) => {
        if (!this.arrivals.has(arrival)) return;
        arrival.bytes += bytes;
        this.shift(arrival.own, 0, bytes);
        this.makeRoom(arrival.own, 0);
      },
      release: () => this.release(arrival),
    };
  }

  /**
   * Cuts off unfinished bodies until `bytes` more fit, and returns the refusal if they cannot.
   *
   * A hook's signature can be checked only once its body is whole, so anyone can start one and stall. Refusing the
   * newcomer would let such bodies shut out honest ones. Instead, the body that has held the most for longest goes.
   */
  private makeRoom(own: Load, bytes: number): SensusError | undefined {
    for (;;) {
      const isOwnFull = own.bytes + bytes > LIMITS.waitingBytes;
      // An allowance with little waiting is admitted even when the server is full, so that others' floods cannot shut
      // it out.
      const isServerFull =
        this.total.bytes + bytes > 2 * LIMITS.waitingBytes && own.bytes + bytes > LIMITS.observationBytes;
      if (!isOwnFull && !isServerFull) return undefined;
      const refusal = isOwnFull
        ? tooManyWaiting()
        : new SensusError("TEMPORARILY_UNAVAILABLE", "The server has too many writes waiting. Try again shortly.", {
            cause: "The write queue is full",
          });
      const now = performance.now();
      const burden = (arrival: Arrival): number => arrival.bytes * (now - arrival.startedAt);
      const rivals = [...this.arrivals].filter((arrival) => arrival.bytes > 0 && (!isOwnFull || arrival.own === own));
      if (rivals.length === 0) return refusal;
      const heaviest = rivals.reduce((a, b) => (burden(b) > burden(a) ? b : a));
      this.release(heaviest);
      heaviest.cutOff(refusal);
    }
  }

  private release(arrival: Arrival): void {
    if (this.arrivals.delete(arrival)) this.shift(arrival.own, 0, -arrival.bytes);
  }

  private loadOf(allowance: string): Load {
    return remembered(this.allowances, allowance, () => ({ requests: 0, bytes: 0 }));
  }

  private shift(own: Load, requests: number, bytes: number): void {
    for (const load of [own, this.total]) {
      load.requests += requests;
      load.bytes += bytes;
    }
  }
}
