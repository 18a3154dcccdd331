import { type Policy, policyOf } from "../access/policy.js";
import { factsById, type LoggedFact } from "../log/facts.js";
import { subjectsAt } from "../projections/read/subjects.js";
import type { Correction } from "../protocol/control.js";
import { SensusError } from "../protocol/errors.js";
import type { Observation } from "../protocol/observation.js";
import { refKey, subjectKey } from "../protocol/refs.js";
import type { Commit } from "../store/commit.js";
import { quote } from "../util/errors.js";

function refuse(field: string, message: string, retryable = false): SensusError {
  return new SensusError("CORRECTION_CONFLICT", `data.attributes.${field} ${message}.`, { retryable });
}

/** Returns the policy under which to store a correction, or the error that refuses it. */
export async function admitCorrection(
  commit: Commit,
  observation: Observation,
  correction: Correction,
  refusalFor: (target: LoggedFact) => Promise<SensusError | undefined>,
): Promise<Policy | SensusError> {
  const { target_observation_id: targetId, replacement_observation_id: replacementId } = correction;
  const refuseTarget = (message: string, retryable?: boolean): SensusError =>
    refuse("target_observation_id", `${quote(targetId)} ${message}`, retryable);
  if (targetId === observation.observation_id) return refuseTarget("is the correction itself");
  const { view } = commit;
  const found = await factsById(view, [targetId, replacementId ?? targetId]);
  const target = found.get(targetId);
  if (!target) return refuseTarget("is unknown. Send the correction again once its target is stored", true);
  const refusal = await refusalFor(target);
  if (refusal) return refusal;
  if (target.remains.corrects !== undefined)
    return refuseTarget("is a correction. To undo one, send its target again under a new id");
  if (target.correctedAt) return refuseTarget("is corrected already");
  // An unknown replacement is allowed, because it may be sent after its correction.
  if ((found.get(replacementId ?? targetId) ?? target).subjectId !== target.subjectId) {
    return refuse("replacement_observation_id", "is about another subject than the target");
  }
  const [about] = await subjectsAt(view, [target.subjectId]);
  const isElsewhere = about && refKey(about) !== refKey(observation.subject);
  const requires = { ...view.policy(target.policy), about: isElsewhere ? subjectKey(about) : undefined };
  // The correction of an erased fact is hidden from everyone, because the target is, and its subject may have been
  // forgotten.
  return {
    ...policyOf(observation),
    requires: target.observation ? requires : { source: requires.source, access: { allow: [] } },
  };
}
