import type { View } from "../../access/view.js";
import { observationIdsAt } from "../../log/facts.js";
import { type Claim, claimedValue, reportIn, SLOT } from "../../projections/claim.js";
import { assembleFields, readClaims } from "../../projections/read/entities.js";
import { pathOf } from "../../projections/read/scope.js";
import { distinct } from "../../util/collections.js";
import type { Target, Verdict } from "../conditions/condition.js";
import type { Rule } from "../rule.js";
import { endedBecause, fromVerdict, type Statement } from "./entry.js";

/** One rule's verdict on one target. */
export interface Finding {
  rule: Rule;
  target: Target;
  /** The key of the series, or 0. */
  seriesKey: number;
  verdict: Verdict | undefined;
}

/** What decides the lifecycle of each subject that anyone calls deleted. */
async function readDeletions(
  view: View,
  subjectIds: readonly number[],
): Promise<Map<number, { lifecycle: Claim | undefined; returnedBy: Claim | undefined }>> {
  const claims = await readClaims(view, subjectIds, SLOT.lifecycle, SLOT.reported);
  const fieldsOf = assembleFields(view, claims);
  const deletions = claims.filter((claim) => claim.slot === SLOT.lifecycle && claimedValue(claim) === "deleted");
  return new Map(
    deletions.map(({ subjectId }) => [
      subjectId,
      { lifecycle: fieldsOf(subjectId).ranking("lifecycle")?.[0], returnedBy: fieldsOf(subjectId).returnedBy },
    ]),
  );
}

/** A rolled-up Signal also tells that its evidence belongs to its subject. */
function basisOf({ target: { reached }, verdict }: Finding): number[] {
  if (!verdict) return [];
  const edges = reached
    ? distinct(verdict.evidence.map(({ subjectId }) => subjectId)).flatMap((subjectId) => pathOf(reached, subjectId))
    : [];
  return [...(verdict.basis ?? []), ...edges].map(({ pos }) => pos);
}

/** What each finding's Signal would say. */
export async function propose(view: View, findings: readonly Finding[]): Promise<Statement[]> {
  const lifecycles = await readDeletions(
    view,
    findings.map(({ target }) => target.about.subjectId),
  );
  const cited = findings.map((finding) => ({
    evidence: finding.verdict?.evidence.map(({ pos }) => pos) ?? [],
    basis: basisOf(finding),
  }));
  const deciders = [...lifecycles.values()].flatMap(({ lifecycle }) => lifecycle?.pos ?? []);
  const idAt = await observationIdsAt(view, [
    ...cited.flatMap(({ evidence, basis }) => [...evidence, ...basis]),
    ...deciders,
  ]);
  return findings.map(({ rule, target, verdict }, index) => {
    const { lifecycle, returnedBy } = lifecycles.get(target.about.subjectId) ?? {};
    // Also when it overrules a deletion: an open Signal would tell those who see only the deletion that it is over.
    const deciding = [...(lifecycle ? [idAt(lifecycle.pos)] : []), ...(returnedBy ? [reportIn(returnedBy)[0]] : [])];
    if (claimedValue(lifecycle) === "deleted") return endedBecause("Its subject was deleted.", rule, deciding);
    if (!verdict) return endedBecause("There is too little left to judge.", rule, []);
    const { evidence = [], basis = [] } = cited[index] ?? {};
    return fromVerdict(rule, verdict, distinct(evidence).map(idAt), [...distinct(basis).map(idAt), ...deciding]);
  });
}
