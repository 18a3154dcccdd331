import pLimit, { type LimitFunction } from "p-limit";
import { BATCH_BYTES, CHECKPOINT_BYTES, type Draft, inBatches, type Producer } from "../../client/producer.js";
import { isLogKey } from "../../protocol/checkpoint.js";
import { SensusError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { remembered } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { Batch, type Delivered, toDelivered, writesAmong } from "./batch.js";

const INPUTS_AT_ONCE = 200;
/** Each lost race is another writer's progress, so this many in a row mean that something else is wrong. */
const MOST_TRIES = 50;

/** How one kind of input becomes facts and checkpoints. */
export interface Recording<Input> {
  /** Lists every checkpoint that `add` may get or set. */
  keysOf(input: Input): string[];
  /** It runs again if another writer gets in first, so it must have no effect outside the batch. */
  add(batch: Batch, input: Input): void;
}

/** The batches that go into one commit. */
class CommitPlan {
  inputs = 0;
  mustRedate = false;
  readonly restrictions: Draft[] = [];
  readonly drafts = new Map<string | Draft, Draft>();
  readonly read = new Set<string>();
  readonly changed = new Map<string, unknown>();
  private readonly size = { facts: 0, factBytes: 0, checkpointBytes: 0 };

  /** Takes a batch if it is the first or there is room for it. */
  take({ restrictions, drafts, read, changed, mustRedate }: Batch): boolean {
    const { size } = this;
    size.facts += restrictions.length + drafts.length;
    size.factBytes += Buffer.byteLength(JSON.stringify([restrictions, drafts]));
    for (const [key, value] of changed)
      if (!this.changed.has(key)) size.checkpointBytes += JSON.stringify(value).length;
    const isFull =
      size.facts > LIMITS.batchObservations ||
      size.factBytes > BATCH_BYTES ||
      size.checkpointBytes > CHECKPOINT_BYTES ||
      this.changed.size + changed.size > LIMITS.checkpoints ||
      this.read.size + read.size > LIMITS.expectedCheckpoints;
    if (isFull && this.inputs > 0) return false;
    this.inputs++;
    this.mustRedate ||= mustRedate;
    this.restrictions.push(...restrictions);
    // The producer names a draft that has no id, so we cannot tell here whether it is a repeat.
    for (const draft of drafts) remembered(this.drafts, draft.observation_id ?? draft, () => draft);
    for (const key of read) this.read.add(key);
    for (const [key, value] of changed) this.changed.set(key, value);
    return true;
  }
}

/** A producer's writers queue here once one has lost a race, so that a burst of hooks does not lose it again and again. */
const queues = new WeakMap<Producer, LimitFunction>();

class Committer<Input> {
  readonly delivered: Delivered = { accepted: 0, duplicates: 0 };
  refusal: SensusError | undefined;

  constructor(
    private readonly producer: Producer,
    private readonly recording: Recording<Input>,
  ) {}

  async commitAll(inputs: readonly Input[]): Promise<void> {
    const queue = remembered(queues, this.producer, () => pLimit(1));
    for (let done = 0, oneByOneUntil = 0; done < inputs.length; ) {
      const some = inputs.slice(done, done + (done < oneByOneUntil ? 1 : INPUTS_AT_ONCE));
      try {
        const count = queue.activeCount === 0 ? await this.attempt(some) : undefined;
        done += count ?? (await queue(() => this.insist(some)));
      } catch (error) {
        if (!isInvalidFact(error)) throw error;
        // We go through these inputs singly, so that the bad one costs no other.
        if (some.length > 1) oneByOneUntil = done + some.length;
        else {
          this.refusal ??= error;
          done++;
        }
      }
    }
  }

  private async insist(inputs: readonly Input[]): Promise<number> {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const count = await this.attempt(inputs);
      if (count !== undefined) return count;
    }
    throw new SensusError(
      "TEMPORARILY_UNAVAILABLE",
      "Other writers keep changing this source's checkpoints. Try again.",
    );
  }

  /** Commits as many of the inputs as fit, and gives their number, or nothing if another writer got in first. */
  private async attempt(inputs: readonly Input[]): Promise<number | undefined> {
    const { producer, recording } = this;
    const keys = inputs.flatMap((input) => recording.keysOf(input));
    const recalled = await producer.recall(keys);
    const current = new Map(keys.map((key) => [key, recalled.get(key)]));
    const [plan, now] = [new CommitPlan(), producer.clock()];
    for (const input of inputs) {
      const batch = new Batch(now, current);
      recording.add(batch, input);
      if (!plan.take(batch)) break;
      for (const [key, value] of batch.changed) current.set(key, value);
    }
    try {
      return (await this.send(plan, recalled, now)) ? plan.inputs : undefined;
    } catch (error) {
      // An item that was made confidential must be hidden even if some other fact about it cannot be stored.
      const mustRestrict = isInvalidFact(error) && inputs.length === 1 && plan.restrictions.length > 0;
      plan.drafts.clear();
      plan.changed.clear();
      if (mustRestrict && !(await this.send(plan, recalled, now))) return undefined;
      throw error;
    }
  }

  /**
   * One input may have more facts than a request holds, such as a change with a thousand comments. Its access then goes
   * first and its checkpoints last, so an interruption hides nothing less and only makes us send some facts again.
   */
  private async send(plan: CommitPlan, recalled: ReadonlyMap<string, unknown>, now: Micros): Promise<boolean> {
    const checkpoints = writesAmong(plan.changed, recalled);
    const parts: Draft[][] = [];
    for await (const part of inBatches([...plan.restrictions, ...plan.drafts.values()], LIMITS.batchObservations))
      parts.push(part);
    if (parts.length === 0 && (checkpoints.length > 0 || plan.mustRedate)) parts.push([]);
    for (const [index, drafts] of parts.entries()) {
      const read = [...plan.read].filter((key) => index === 0 || !isLogKey(key));
      const tally = await this.producer.commit({
        drafts,
        checkpoints: index === parts.length - 1 ? checkpoints : [],
        read: read.map((key) => [key, recalled.get(key)]),
        redateTo: plan.mustRedate && index === 0 ? now : undefined,
      });
      if (!tally) return false;
      const { accepted, duplicates } = toDelivered(tally);
      this.delivered.accepted += accepted;
      this.delivered.duplicates += duplicates;
    }
    return true;
  }
}

function isInvalidFact(error: unknown): error is SensusError {
  return error instanceof SensusError && (error.code === "INVALID_OBSERVATION" || error.code === "PAYLOAD_TOO_LARGE");
}

/**
 * Records inputs in order, in as few commits as will hold them.
 *
 * An input's facts and checkpoints are stored together, and only if the checkpoints that it read are still the same.
 * When two hooks race, the loser reads what the winner stored and works its facts out again. So what a connector
 * remembers cannot disagree with the log. An input that has an invalid fact is left out, and its error is thrown once
 * the others are stored.
 */
export async function commitEach<Input>(
  producer: Producer,
  inputs: Iterable<Input>,
  recording: Recording<Input>,
): Promise<Delivered> {
  const committer = new Committer(producer, recording);
  await committer.commitAll([...inputs]);
  if (committer.refusal) throw committer.refusal;
  return committer.delivered;
}
