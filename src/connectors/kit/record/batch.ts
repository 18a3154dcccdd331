import type { Draft, Producer } from "../../../client/producer.js";
import { SensusError } from "../../../protocol/errors.js";
import { canonicalJson } from "../../../util/json.js";

export interface Delivered {
  accepted: number;
  duplicates: number;
}

/** Facts to send, and the checkpoints that say so. */
export class Batch {
  private readonly drafts = new Map<string | undefined, Draft>();
  private readonly changed = new Map<string, unknown>();

  constructor(
    private readonly producer: Producer,
    private readonly recalled: ReadonlyMap<string, unknown> = new Map(),
  ) {}

  get<Value>(key: string): Value | undefined {
    return (this.changed.get(key) ?? this.recalled.get(key)) as Value | undefined;
  }

  /** Null deletes it. */
  set(key: string, value: unknown): void {
    this.changed.set(key, value);
  }

  add(drafts: readonly Draft[]): void {
    for (const draft of drafts)
      if (!this.drafts.has(draft.observation_id)) this.drafts.set(draft.observation_id, draft);
  }

  /** The facts go first, so a crash in between only repeats them. */
  async send(): Promise<Delivered> {
    const { accepted, duplicates, rejected } = await this.producer.send(this.drafts.values());
    // An id comes from the vendor's object, so a conflict is the same thing told in other words, as after a rename.
    const refusal = rejected.find(({ error }) => error.code !== "CONFLICT" && error.code !== "CORRECTION_CONFLICT");
    if (refusal) throw new SensusError(refusal.error.code, refusal.error.message);
    await this.producer.remember(
      [...this.changed].filter(([key, value]) => canonicalJson(value) !== canonicalJson(this.recalled.get(key))),
    );
    return { accepted, duplicates: duplicates + rejected.length };
  }
}
