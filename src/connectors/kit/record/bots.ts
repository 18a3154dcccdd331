import type { Producer } from "../../../client/producer.js";
import type { EntityRef } from "../../../protocol/observation.js";
import { MINUTE, type Micros } from "../../../util/time.js";
import { Batch, type Delivered } from "../../common/batch.js";
import { correction, draftOf, type FactEnvelope } from "../../common/emitted-state.js";
import type { ProjectReport } from "../report.js";

export const REVIEWED = "software.review_completed";

const FEWEST_ANSWERS = 5;

/** A checkpoint for each review, with which it can be withdrawn if its reviewer turns out to be a bot. */
export interface KnownReview {
  id: string;
  change: EntityRef;
  /** Erasing a person deletes the checkpoints that refer to them, so this field makes erasure find this one. */
  reviewer: EntityRef;
  envelope: FactEnvelope;
}

export function reviewsBy(login: string): string {
  return `review/${login.toLowerCase()}/`;
}

/** Corrects the reviews that an account made before it was listed as a bot. */
export async function withdrawReviews(producer: Producer, login: string): Promise<Delivered> {
  const reviews = await producer.recall<KnownReview>({ prefix: reviewsBy(login) });
  const batch = new Batch(producer, reviews);
  for (const [key, { id, change, envelope }] of reviews) {
    batch.add([draftOf(envelope, `${id}/bot`, correction(change, id, "invalid"), producer.clock())]);
    batch.set(key, null);
  }
  return batch.send();
}

export interface SuspectedBot {
  login: string;
  answered: number;
  withinAMinute: number;
}

/** Finds the accounts that usually answer faster than a person could. */
export class QuickAnswers {
  private readonly accounts = new Map<string, SuspectedBot>();

  /**
   * Takes a report that has a change's whole history. We time answers from both its opening and its becoming ready,
   * because some bots also answer drafts.
   */
  note({ events = [] }: ProjectReport): void {
    const starts: Micros[] = events
      .filter(({ type }) => type === "software.change_opened" || type === "software.review_requested")
      .map(({ at }) => at);
    const wasQuick = new Map<string, boolean>();
    for (const { type, actor, at } of events) {
      if (type !== REVIEWED || !actor?.login) continue;
      wasQuick.set(
        actor.login,
        wasQuick.get(actor.login) || starts.some((start) => at >= start && at - start <= MINUTE),
      );
    }
    for (const [login, isQuick] of wasQuick) {
      const { answered = 0, withinAMinute = 0 } = this.accounts.get(login) ?? {};
      this.accounts.set(login, { login, answered: answered + 1, withinAMinute: withinAMinute + Number(isQuick) });
    }
  }

  suspects(listed: readonly string[]): SuspectedBot[] {
    return [...this.accounts.values()]
      .filter(
        ({ login, answered, withinAMinute }) =>
          answered >= FEWEST_ANSWERS && withinAMinute > answered / 2 && !listed.includes(login.toLowerCase()),
      )
      .sort((a, b) => b.withinAMinute - a.withinAMinute);
  }
}
