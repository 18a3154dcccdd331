// The model's stale sources. It imports nothing from the product.
import { sourceOf } from "./model.js";

export class Sources {
  private readonly heard = new Map<string, number>();
  private readonly beats = new Map<string, { minutes: number; error?: string }>();

  hear(source: object, now: number) {
    this.heard.set(sourceOf({ source }), now);
  }

  beat(source: object, now: number, minutes: number, error?: string) {
    this.hear(source, now);
    this.beats.set(sourceOf({ source }), { minutes, error });
  }

  /** Whether each source that has sent a heartbeat is stale. Those of a pattern need weeks, and have tests of their own. */
  verdicts(now: number, { default_access }: any) {
    const isHiddenFromRule = Boolean(default_access?.allow);
    return Array.from(isHiddenFromRule ? [] : this.beats, ([id, { minutes, error }]) => ({
      id,
      isStale: Boolean(error) || now > (this.heard.get(id) as number) + minutes * 60_000,
    }));
  }
}
