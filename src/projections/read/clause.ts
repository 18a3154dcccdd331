import type { EntityRef } from "../../protocol/observation.js";
import type { Slot } from "../claim.js";
import type { QueryField } from "./field-reader.js";
import { type Predicate, satisfiesAsList } from "./predicate.js";
import type { Subject } from "./subjects.js";
import { instantIn } from "./time-keys.js";

/** What one operand of a test on related entities stands for. An actor of events may have an id and be no subject. */
export interface MeantEntities {
  subjects: readonly Subject[];
  ids: readonly string[];
}

/** A test on one field of an entity. */
export interface Clause extends Omit<Predicate, "field"> {
  field: QueryField;
  /** The operands are instants, and the field holds times as text. */
  comparesTimes?: boolean;
  /** For a field that holds refs, this has an item for each operand. */
  meant?: readonly MeantEntities[];
}

export function holds({ op, value, comparesTimes, meant }: Clause, actual: unknown): boolean {
  if (!meant || actual === undefined) return satisfiesAsList(comparesTimes ? instantIn(actual) : actual, { op, value });
  const isAmong = ({ subjects, ids }: MeantEntities): boolean =>
    (actual as EntityRef[]).some(
      ({ type, id }) => ids.includes(id) || subjects.some((subject) => subject.type === type && subject.id === id),
    );
  if (op === "contains") return meant.every(isAmong);
  return meant.some(isAmong) !== (op === "neq");
}

/** Which entities a question is about. */
export interface Selection {
  type?: string | undefined;
  where: readonly Clause[];
  /** This is looked for in names and keys. */
  text?: string | undefined;
  /** Limits the selection to this subject and all under it. */
  scope?: number | undefined;
  /** Limits the selection to subjects that have a claim in this slot. */
  having?: Slot;
}
