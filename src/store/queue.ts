import { setImmediate as nextTurn } from "node:timers/promises";
import { appendFacts, type Outcome, type Submission } from "../commands/append.js";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { Commit } from "./commit.js";

export type Work<Result> = (commit: Commit) => Promise<Result>;

interface Append {
  facts: readonly Submission[];
  resolve(outcomes: Outcome[]): void;
  reject(error: unknown): void;
}

type Job = Append | { run(): Promise<void> };

/** One tenant's writes, in order. Appends that are waiting share the next transaction; other work has its own. */
export class WriteQueue {
  private readonly jobs: Job[] = [];
  private draining: Promise<void> | undefined;

  constructor(private readonly transact: <Result>(work: Work<Result>) => Promise<Result>) {}

  append(facts: readonly Submission[]): Promise<Outcome[]> {
    return new Promise((resolve, reject) => this.enqueue({ facts, resolve, reject }));
  }

  run<Result>(work: Work<Result>): Promise<Result> {
    return new Promise((resolve, reject) => this.enqueue({ run: () => this.transact(work).then(resolve, reject) }));
  }

  async idle(): Promise<void> {
    await this.draining;
  }

  private enqueue(job: Job): void {
    this.jobs.push(job);
    this.draining ??= this.drain();
  }

  private async drain(): Promise<void> {
    do {
      // SQLite never yields, so this is when reads run and requests that have already arrived get to join.
      // The first wait only ends the current turn; the second lets the sockets be read once more.
      await nextTurn();
      await nextTurn();
      const [next] = this.jobs;
      if (next && "run" in next) {
        this.jobs.shift();
        await next.run();
      } else await this.commitGroup(this.takeAppends());
    } while (this.jobs.length > 0);
    this.draining = undefined;
  }

  private takeAppends(): Append[] {
    const group: Append[] = [];
    let count = 0;
    let size = 0;
    for (const job of this.jobs) {
      if ("run" in job) break;
      count += job.facts.length;
      for (const { body } of job.facts) size += body.length;
      if (group.length > 0 && (count > LIMITS.commitObservations || size > LIMITS.commitBytes)) break;
      group.push(job);
    }
    this.jobs.splice(0, group.length);
    return group;
  }

  private async commitGroup(group: readonly Append[]): Promise<void> {
    try {
      const outcomes = await this.transact((commit) =>
        appendFacts(
          commit,
          group.flatMap(({ facts }) => facts),
        ),
      );
      for (const { facts, resolve } of group) resolve(outcomes.splice(0, facts.length));
    } catch (error) {
      const isOutage = error instanceof SensusError && error.code === "TEMPORARILY_UNAVAILABLE";
      if (group.length === 1 || isOutage) for (const { reject } of group) reject(error);
      // Whichever request broke the transaction fails alone.
      else for (const append of group) await this.commitGroup([append]);
    }
  }
}
