import type { Draft, Producer } from "../../client/producer.js";
import { SensusError } from "../../protocol/errors.js";
import { canonicalJson } from "../../util/json.js";

export interface Delivered {
  accepted: number;
  duplicates: number;
}

/** Facts to send, together with the checkpoints that record what has been sent. */
export class Batch {
  private readonly drafts = new Map<string | Draft, Draft>();
  private readonly changed = new Map<string, unknown>();

  constructor(
    private readonly producer: Producer,
    private readonly recalled: ReadonlyMap<string, unknown> = new Map(),
  ) {}

  get<Value>(key: string): Value | undefined {
    return (this.changed.get(key) ?? this.recalled.get(key)) as Value | undefined;
  }

  /** Sets a checkpoint. A value of null deletes it. */
  set(key: string, value: unknown): void {
    this.changed.set(key, value);
  }

  add(drafts: readonly Draft[]): void {
    for (const draft of drafts) {
      // The producer names a draft that has no id, so we cannot tell here whether it is a repeat.
      const key = draft.observation_id ?? draft;
      if (!this.drafts.has(key)) this.drafts.set(key, draft);
    }
  }

  /**
   * We send the facts before the checkpoints. A crash in between then only sends the facts again, and they count as
   * duplicates.
   */
  async send(): Promise<Delivered> {
    const { accepted, duplicates, rejected } = await this.producer.send(this.drafts.values());
    // An id comes from the vendor's object, so a conflict means the same occurrence with other details, as after a
    // rename. We count it as a duplicate.
    const refusal = rejected.find(({ error }) => error.code !== "CONFLICT" && error.code !== "CORRECTION_CONFLICT");
    if (refusal) throw new SensusError(refusal.error.code, refusal.error.message);
    await this.producer.remember(
      [...this.changed].filter(([key, value]) => canonicalJson(value) !== canonicalJson(this.recalled.get(key))),
    );
    return { accepted, duplicates: duplicates + rejected.length };
  }
}

/** Sends facts that need no checkpoint. */
export function deliver(producer: Producer, drafts: readonly Draft[]): Promise<Delivered> {
  const batch = new Batch(producer);
  batch.add(drafts);
  return batch.send();
}
