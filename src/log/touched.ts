import type { View } from "../access/view.js";
import { claimedValue, SLOT } from "../projections/claim.js";
import { readClaims } from "../projections/entities.js";
import type { LoggedFact } from "../projections/facts.js";
import type { Rows } from "../projections/fold.js";
import { seriesId } from "../projections/samples.js";
import type { Touched } from "../signals/judge.js";

/** Which of a subject's Signals an entry can change: those of one series, or all. */
export interface Reach {
  subject: number;
  series: number | "all";
}

/** What a commit has changed, and so must be judged again. */
export class Changes {
  /** In the order of the changes. */
  readonly reaches: Reach[] = [];
  private readonly touched: Touched = { series: new Map(), subjects: new Set() };
  private readonly reported = new Set<number>();

  note({ sample, claims }: Rows, fact: LoggedFact | undefined): void {
    if (sample && fact?.observation) {
      const { type, id } = fact.observation.subject;
      this.touched.series.set(seriesId(sample.series), {
        about: { subject: fact.subject, type, id },
        series: sample.series,
      });
      this.reaches.push({ subject: fact.subject, series: sample.series.key });
    }
    for (const { slot, subject } of claims) {
      if (slot !== SLOT.lifecycle && slot !== SLOT.reported) continue;
      (slot === SLOT.lifecycle ? this.touched.subjects : this.reported).add(subject);
      this.reaches.push({ subject, series: "all" });
    }
  }

  /** A report matters only to an entity that was deleted, which it may bring back. */
  async toJudge(view: View): Promise<Touched> {
    const lifecycles = await readClaims(view, this.reported, SLOT.lifecycle, SLOT.lifecycle);
    for (const claim of lifecycles) if (claimedValue(claim) === "deleted") this.touched.subjects.add(claim.subject);
    return this.touched;
  }
}
