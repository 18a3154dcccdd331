import { ERASED_TYPE } from "../../protocol/erasure.js";
import type { EntityRef, Observation } from "../../protocol/observation.js";
import { isObject } from "../../util/json.js";

/** Every erased subject is replaced by this one ref, so that its mentions cannot be linked to each other. */
const NOBODY: EntityRef = { type: ERASED_TYPE, id: "erased" };

export function withoutRef(value: unknown, ref: EntityRef): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutRef(item, ref));
  if (!isObject(value)) return value;
  if (value.type === ref.type && value.id === ref.id) return NOBODY;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutRef(member, ref)]));
}

/**
 * Replaces every mention of `ref` in another subject's observation. A relation's target becomes `standIn`, the erased
 * subject's new name, so that edges to different erased subjects stay apart.
 */
export function blanked(observation: Observation, ref: EntityRef, standIn: EntityRef): Observation {
  const result = withoutRef(observation, ref) as Observation;
  if (result.kind === "relation.observed" && result.data.target === NOBODY) result.data.target = standIn;
  // Blanking the label does not expose the fact, because its policy still has the container's key.
  if (result.labels?.container === ref.id) result.labels.container = NOBODY.id;
  return result;
}
