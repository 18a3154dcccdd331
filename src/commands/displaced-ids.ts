import { sourceKey } from "../access/policy.js";
import type { View } from "../access/view.js";
import { factsById, type LoggedFact } from "../log/facts.js";
import { correctionIn, RUNTIME_ID_PREFIX } from "../protocol/control.js";
import { type Fact, parseFact } from "../protocol/fact.js";
import type { Observation } from "../protocol/observation.js";
import { digest } from "../util/json.js";
import { isConnection } from "./authority.js";

// Ids are tenant-wide and a connection's are predictable, so another source may take one first, by accident or not. The
// connection's fact is then stored under an id that no producer can use. Refusing the other source instead would lose
// the facts of a producer whose ids merely begin like a connection's.

/** Lists the ids whose stored facts `avoidTakenIds` needs to know. */
export function idsNamedBy(observation: Observation): string[] {
  const target = correctionIn(observation)?.target_observation_id;
  return target === undefined ? [observation.observation_id] : [observation.observation_id, target];
}

/**
 * Gives a connection's fact with another id if its own is taken, and likewise for a correction's target. `known` gains
 * the fact that is stored under the new id, if there is one.
 */
export async function avoidTakenIds<Given extends Fact>(
  view: View,
  given: Given,
  known: Map<string, LoggedFact>,
): Promise<Given> {
  const { observation } = given;
  const { source } = observation;
  const isTaken = (id: string): boolean =>
    id.startsWith(`${source.instance}/`) && sourceKey(known.get(id)?.remains.source ?? source) !== sourceKey(source);
  if (!idsNamedBy(observation).some(isTaken) || !(await isConnection(view, source))) return given;

  const free = (id: string): string => (isTaken(id) ? RUNTIME_ID_PREFIX + digest(sourceKey(source) + id, 32) : id);
  const observation_id = free(observation.observation_id);
  const correction = correctionIn(observation);
  const attributes = correction && { ...correction, target_observation_id: free(correction.target_observation_id) };
  for (const [id, fact] of await factsById(view, [observation_id])) known.set(id, fact);
  const data = attributes ? { ...observation.data, attributes } : observation.data;
  return { ...given, ...parseFact({ ...observation, observation_id, data }) };
}
