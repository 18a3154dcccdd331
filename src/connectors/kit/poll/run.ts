import type { Producer } from "../../../client/producer.js";
import { isMassDeletion } from "../../../protocol/sync.js";
import { messageOf } from "../../../util/errors.js";
import type { Connection } from "../../connection.js";
import type { Delivered } from "../record/batch.js";
import { QuickAnswers } from "../record/bots.js";
import { type Reach, SourceError } from "./api.js";

export interface PollOptions extends Reach {
  producer: Producer;
  /** The config's other connections, for joining. */
  connections: readonly Connection[];
  /** Compare with the source's whole listing now, and not when it is next due. */
  reconcile?: boolean | undefined;
  /** Believe a listing that has lost most of what it had. */
  allowDeletions?: boolean | undefined;
  onProgress?: ((round: PollRun) => void) | undefined;
}

/** A part of the source: as the operator knows it, and as any reader may be told. */
export interface Part {
  name: string;
  publicName: string;
}

export interface Failure {
  part?: Part | undefined;
  cause: string;
}

/** One poll of one connection, and what came of it. */
export class PollRun {
  readonly counts = { requests: 0, facts: 0, items: 0, places: 0, placesDone: 0, reviewsWithdrawn: 0 };
  readonly failures: Failure[] = [];
  readonly quickAnswers = new QuickAnswers();
  private stopped = false;

  constructor(readonly options: PollOptions) {}

  /** Counts the requests, and makes no more once the round has stopped. */
  get reach(): Reach {
    const onRequest = (): void => {
      if (this.isStopped) throw new Error("Stopped");
      this.counts.requests++;
      this.options.onProgress?.(this);
    };
    return { ...this.options, onRequest };
  }

  get isStopped(): boolean {
    return this.stopped || Boolean(this.options.patience?.signal?.aborted);
  }

  count({ accepted }: Delivered): void {
    this.counts.facts += accepted;
  }

  /** Whether it succeeded. A failure is noted and costs no other part, unless all would meet it. */
  async attempt(part: Part | undefined, work: () => Promise<unknown>): Promise<boolean> {
    if (this.isStopped) return false;
    try {
      await work();
      return true;
    } catch (error) {
      if (this.isStopped) return false;
      this.stopped = error instanceof SourceError && error.isGeneral;
      this.failures.push({ part: this.stopped ? undefined : part, cause: messageOf(error).replace(/\.$/, "") });
      return false;
    }
  }

  /** A token that has lost its rights looks just like a source that was cleared out. */
  guardDeletions(what: string, gone: number, listed: number): void {
    if (gone === 0 || this.options.allowDeletions || (listed > 0 && !isMassDeletion(gone, gone + listed))) return;
    throw new SourceError(
      `${listed === 0 ? `It lists no ${what}` : `Most of its ${what} are no longer listed`}, so nothing was deleted. If they are gone, run sensus connect --once --allow-deletions`,
    );
  }
}
