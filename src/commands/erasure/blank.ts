import { ERASED_TYPE } from "../../protocol/erasure.js";
import type { EntityRef, Observation } from "../../protocol/observation.js";
import { isObject } from "../../util/json.js";

/** The same for everyone, so that it does not tie an erased person's deeds together. */
const NOBODY: EntityRef = { type: ERASED_TYPE, id: "erased" };

export function withoutRef(value: unknown, ref: EntityRef): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutRef(item, ref));
  if (!isObject(value)) return value;
  if (value.type === ref.type && value.id === ref.id) return NOBODY;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutRef(member, ref)]));
}

/** Another subject's observation with every ref to this one replaced. An edge keeps a target of its own, `standIn`. */
export function blanked(observation: Observation, ref: EntityRef, standIn: EntityRef): Observation {
  const result = withoutRef(observation, ref) as Observation;
  if (result.kind === "relation.observed" && result.data.target === NOBODY) result.data.target = standIn;
  // The fact's policy has the container's key, and goes on hiding it.
  if (result.labels?.container === ref.id) result.labels.container = NOBODY.id;
  return result;
}
