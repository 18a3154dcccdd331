import type { Change } from "../../protocol/signal.js";

export interface Verdict {
  holds: boolean;
  /** Says what was found, after the series' name. Its numbers come from the judged samples and the rule alone. */
  finding: string;
  change: Change;
}

/** A condition on the newest samples of one series. */
export interface SampleCondition {
  /** How many samples a verdict rests on. With fewer, the condition does not hold. */
  needs: number;
  /** `values` are that many, newest first. */
  judge(values: readonly [number, ...number[]], unit: string): Verdict;
}
