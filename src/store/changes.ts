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
export interface ChangedSignals {
  subjectId: number;
  seriesKey: number | "all";
}

/** What a commit has changed, and so must be judged again. */
export class Changes {
  /** In the order of the changes. */
  readonly reaches: ChangedSignals[] = [];
  readonly touched = new Touched();
  /** A gate on a container reaches facts about any subject. */
  hasRestriction = false;
  private readonly reported = new Set<number>();

  /** Subjects with a higher interned id are new in this commit. */
  constructor(private readonly subjectsBefore: number) {}

  note({ sample, claims }: Rows, fact: LoggedFact | undefined): void {
    const { touched } = this;
    if (fact?.observation && !touched.known.has(fact.subjectId)) {
      const { type, id } = fact.observation.subject;
      touched.known.set(fact.subjectId, { subjectId: fact.subjectId, type, id });
    }
    if (sample) touched.series.set(seriesId(sample.series), sample.series);
    for (const claim of claims) this.noteClaim(claim);
    const subjectId = fact?.subjectId ?? claims[0]?.subjectId;
    if (subjectId !== undefined) this.reaches.push({ subjectId, seriesKey: sample?.series.key ?? "all" });
  }

  /** A report matters only to an entity that was deleted, which it may bring back. */
  async toJudge(view: View): Promise<Touched> {
    const lifecycles = await readClaims(view, this.reported, SLOT.lifecycle, SLOT.lifecycle);
    for (const claim of lifecycles) if (claimedValue(claim) === "deleted") this.noteClaim(claim);
    return this.touched;
  }

  private noteClaim({ slot, name, subjectId, item, at }: Claim): void {
    const { touched } = this;
    const move = (...subjectIds: number[]): void => {
      for (const one of subjectIds) touched.moved.add(one);
      // Ownership, access and lifecycle count as they stand today, for all of the past. A new subject has none.
      if (subjectId <= this.subjectsBefore || name === RELATION.sameAs) touched.earliest = ALL_TIME.from;
    };
    if (slot === SLOT.reported) this.reported.add(subjectId);
    else if (slot === SLOT.state || slot === SLOT.event || slot === SLOT.series) {
      if (slot !== SLOT.series) touched.addNamed(slot, name, subjectId);
      touched.earliest = Math.min(touched.earliest, at);
    } else if (slot === SLOT.lifecycle || slot === SLOT.restriction) {
      this.hasRestriction ||= slot === SLOT.restriction;
      touched.subjectIds.add(subjectId);
      move(subjectId);
    } else if (slot === SLOT.relation && rollsUp(name)) {
      touched.rewired.add(subjectId);
      if (name === RELATION.sameAs) touched.rewired.add(item);
      move(subjectId, item);
    }
  }
}
