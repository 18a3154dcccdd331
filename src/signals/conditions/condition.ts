import type { View } from "../../access/view.js";
import type { Calendar } from "../../measures/calendar.js";
import type { Slot } from "../../projections/claim.js";
import type { Reached } from "../../projections/read/scope.js";
import type { Subject } from "../../projections/read/subjects.js";
import type { Series } from "../../projections/write/fold.js";
import type { ValueChange } from "../../protocol/signal.js";
import type { JsonObject } from "../../util/json.js";
import type { Micros } from "../../util/time.js";

/** What one Signal would be about. */
export interface Target {
  about: Subject;
  /** Whose facts count: the subject's own, or under `roll_up_to` those of all that it covers. */
  members: readonly number[];
  /** For a metric condition, the members' series of one metric, unit and set of dimensions. */
  series: readonly Series[];
  /** Under `roll_up_to`, how each member reaches the subject. */
  reached?: Reached;
}

export interface CitedFact {
  pos: number;
  subjectId: number;
}

export interface Verdict {
  holds: boolean;
  /** What was found. Its numbers come from the evidence and the rule alone, and it stays the same as time passes. */
  finding: string;
  /** More on it, for the description. */
  remark?: string;
  change?: ValueChange;
  details?: JsonObject;
  /** The most telling first. */
  evidence: readonly CitedFact[];
  /** Other facts that the verdict gives away. */
  basis?: readonly CitedFact[];
  /** When it could change with no new fact. */
  recheckAt?: Micros | undefined;
}

export interface ConditionContext {
  view: View;
  now: Micros;
  calendar: Calendar;
}

export interface Condition {
  /** The events or state fields that it reads. A metric condition reads series instead. */
  watches?: { slot: Slot; names: readonly string[] };
  /** Too costly for the commit that brings a fact, so it is judged as due work. */
  isDeferred?: boolean;
  /** One verdict for each target, or none where there is too little to judge. */
  judge(targets: readonly Target[], context: ConditionContext): Promise<(Verdict | undefined)[]>;
}
