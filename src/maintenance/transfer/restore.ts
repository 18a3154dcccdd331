import { refsIn } from "../../commands/append.js";
import { ENTRY, ERASED, type OwnKind } from "../../log/entries.js";
import type { Remains } from "../../protocol/control.js";
import { parseFact } from "../../protocol/fact.js";
import type { EntityRef, ObservationKind } from "../../protocol/observation.js";
import { parseShape } from "../../protocol/schema.js";
import { type Commit, type NewFact, newFact } from "../../store/commit.js";
import { required } from "../../util/errors.js";
import { parseTime } from "../../util/time.js";
import { type ExportedEntry, entrySchema } from "./format.js";

/** An exported entry, checked and ready to append. */
export interface Restorable {
  refs: EntityRef[];
  append(commit: Commit): Promise<unknown> | unknown;
}

function toFact(entry: ExportedEntry): NewFact {
  const erased = ERASED[entry.erased ?? "nothing"];
  if (entry.observation) {
    const fact = parseFact(entry.observation);
    return { ...newFact(fact, entry.policy), erased };
  }
  return {
    id: required(entry.observation_id, "observation_id"),
    kind: entry.kind as ObservationKind,
    subject: required(entry.subject, "subject"),
    at: required(parseTime(entry.occurred_at ?? ""), "occurred_at"),
    policy: required(entry.policy, "policy"),
    remains: required(entry.body, "body") as unknown as Remains,
    observation: undefined,
    erased: ERASED.all,
    body: JSON.stringify(entry.body),
  };
}

/**
 * Prepares an exported entry to go through the same commit as a new one, but with its original time of receipt and
 * without judging rules.
 */
export function toRestorable(line: unknown, expectedPos: number): Restorable {
  const entry = parseShape(entrySchema, line, "INVALID_ARGUMENT");
  if (entry.pos !== expectedPos) throw new Error(`it has entry ${entry.pos} where ${expectedPos} should be`);
  const receivedAt = required(parseTime(entry.received_at), "received_at");
  const fact = ENTRY[entry.kind] < ENTRY.rule ? toFact(entry) : undefined;
  const { subject, policy, body, erased } = entry;
  return {
    refs: fact?.observation ? [...refsIn([fact.observation])] : subject ? [subject] : [],
    append(commit) {
      commit.receivedAt = receivedAt;
      if (fact) return commit.appendFact(fact);
      return commit.appendEntry(
        entry.kind as OwnKind,
        erased ? undefined : body,
        subject && commit.subjects.idOf(subject),
        policy,
      );
    },
  };
}
