import type { View } from "../access/view.js";
import type { LoggedFact } from "../log/facts.js";
import { type Claim, claimedValue, SLOT } from "../projections/claim.js";
import { readClaims } from "../projections/read/entities.js";
import { seriesId } from "../projections/read/samples.js";
import { rollsUp } from "../projections/read/scope.js";
import type { Rows } from "../projections/write/fold.js";
import { RELATION } from "../protocol/vocabulary.js";
import { Touched } from "../signals/evaluate/touched.js";
import { ALL_TIME } from "../util/time.js";

/** Which of a subject's Signals an entry can change: those of one series, or all. */
export interface Reach {
  subject: number;
  series: number | "all";
}

/** What a commit has changed, and so must be judged again. */
export class Changes {
  /** In the order of the changes. */
  readonly reaches: Reach[] = [];
  readonly touched = new Touched();
  /** A gate on a container reaches facts about any subject. */
  hasGate = false;
  private readonly reported = new Set<number>();

  /** Subjects with a higher interned id are new in this commit. */
  constructor(private readonly subjectsBefore: number) {}

  note({ sample, claims }: Rows, fact: LoggedFact | undefined): void {
    const { touched } = this;
    if (fact?.observation && !touched.known.has(fact.subject)) {
      const { type, id } = fact.observation.subject;
      touched.known.set(fact.subject, { subject: fact.subject, type, id });
    }
    if (sample) touched.series.set(seriesId(sample.series), sample.series);
    for (const claim of claims) this.noteClaim(claim);
    const subject = fact?.subject ?? claims[0]?.subject;
    if (subject !== undefined) this.reaches.push({ subject, series: sample?.series.key ?? "all" });
  }

  /** A report matters only to an entity that was deleted, which it may bring back. */
  async toJudge(view: View): Promise<Touched> {
    const lifecycles = await readClaims(view, this.reported, SLOT.lifecycle, SLOT.lifecycle);
    for (const claim of lifecycles) if (claimedValue(claim) === "deleted") this.noteClaim(claim);
    return this.touched;
  }

  private noteClaim({ slot, name, subject, item, at }: Claim): void {
    const { touched } = this;
    const move = (...subjects: number[]): void => {
      for (const one of subjects) touched.moved.add(one);
      // Ownership, access and lifecycle count as they stand today, for all of the past. A new subject has none.
      if (subject <= this.subjectsBefore || name === RELATION.sameAs) touched.earliest = ALL_TIME.from;
    };
    if (slot === SLOT.reported) this.reported.add(subject);
    else if (slot === SLOT.state || slot === SLOT.event || slot === SLOT.series) {
      if (slot !== SLOT.series) touched.addNamed(slot, name, subject);
      touched.earliest = Math.min(touched.earliest, at);
    } else if (slot === SLOT.lifecycle || slot === SLOT.gate) {
      this.hasGate ||= slot === SLOT.gate;
      touched.subjects.add(subject);
      move(subject);
    } else if (slot === SLOT.relation && rollsUp(name)) {
      touched.rewired.add(subject);
      if (name === RELATION.sameAs) touched.rewired.add(item);
      move(subject, item);
    }
  }
}
