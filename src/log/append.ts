import { factsById } from "../projections/facts.js";
import { quote, SensusError } from "../protocol/errors.js";
import { type Fact, sameContent } from "../protocol/fact.js";
import type { EntityRef, Observation } from "../protocol/observation.js";
import { groupBy } from "../protocol/order.js";
import type { Micros } from "../protocol/time.js";
import type { Commit, Reach } from "./commit.js";

export interface Receipt {
  status: "accepted" | "duplicate";
  receivedAt: Micros;
  /** The Signals that this fact changed, whoever may read them. */
  signals: string[];
}

/** A refusal concerns one fact and costs no other. */
export type Outcome = Receipt | SensusError;

function* refsIn(facts: readonly Fact[]): Generator<EntityRef> {
  for (const { observation } of facts) {
    yield observation.subject;
    if (observation.kind === "relation.observed") yield observation.data.target;
  }
}

function conflict(id: string): SensusError {
  return new SensusError(
    "CONFLICT",
    `observation_id ${quote(id)} already names an observation with other content. Give the new fact an id of its own.`,
  );
}

/** Appends facts as if one after another, and gives an outcome for each. */
export async function appendFacts(commit: Commit, facts: readonly Fact[]): Promise<Outcome[]> {
  const ids = facts.map(({ observation }) => observation.observation_id);
  const [stored] = await Promise.all([factsById(commit.view, ids), commit.subjects.load(commit.view, refsIn(facts))]);
  const known: Map<string, { observation: Observation; receivedAt: Micros }> = stored;
  const { receivedAt } = commit;
  const reaching: [Receipt, Reach][] = [];

  const outcomes = facts.map((fact): Outcome => {
    const { observation } = fact;
    const earlier = known.get(observation.observation_id);
    if (earlier) {
      if (!sameContent(earlier.observation, observation)) return conflict(observation.observation_id);
      return { status: "duplicate", receivedAt: earlier.receivedAt, signals: [] };
    }
    known.set(observation.observation_id, { observation, receivedAt });
    const receipt: Receipt = { status: "accepted", receivedAt, signals: [] };
    const reach = commit.appendFact(fact);
    if (reach.series !== "none") reaching.push([receipt, reach]);
    return receipt;
  });

  const changed = groupBy(await commit.judgeTouched(), ({ subject }) => subject);
  for (const [receipt, { subject, series }] of reaching) {
    for (const { entry } of changed.get(subject) ?? []) {
      if (series === "all" || series === entry.series) receipt.signals.push(entry.signal_id);
    }
  }
  return outcomes;
}
