import { type Policy, sourceKey } from "../../access/policy.js";
import type { View } from "../../access/view.js";
import { isIn, NOTHING, sql, texts } from "../../db/sql.js";
import { type Claim, reportIn, SLOT } from "../../projections/claim.js";
import { onField } from "../../projections/read/candidates.js";
import { readClaims } from "../../projections/read/entities.js";
import { isSeen, SUBJECT_COLUMNS, type Subject, subjectAt } from "../../projections/read/subjects.js";
import type { Presence } from "../../projections/write/fold.js";
import { RECONCILER } from "../../protocol/control.js";
import { SensusError } from "../../protocol/errors.js";
import type { Fact } from "../../protocol/fact.js";
import { LIMITS } from "../../protocol/limits.js";
import { plainRef } from "../../protocol/refs.js";
import { isMassDeletion, type Sync } from "../../protocol/sync.js";
import { type Commit, newFact } from "../../store/commit.js";
import { CLOCK_TOLERANCE } from "../../store/recovery.js";
import { compareText, groupBy } from "../../util/collections.js";
import { runtimeFact } from "../runtime-fact.js";
import type { StoredSync } from "./read.js";

/** An entity that the sync's source no longer reports. */
interface Dropped {
  entity: Subject;
  /** The source's earlier reports of the entity, one for each policy that it used. */
  ownReports: Claim[];
  /**
   * The policies of all facts about the entity, whose readers may see its deletion. It is undefined if another source
   * still reports the entity.
   */
  deletedFor: Policy[] | undefined;
}

/** The entities in scope that the source reports, each with the position of its last report. */
function reportedBy(view: View, { source, scope }: Sync): Promise<(Subject & { pos: number })[]> {
  const { types, id_prefix } = scope ?? {};
  return view.all(sql`
    SELECT ${SUBJECT_COLUMNS}, max(c.pos) AS pos FROM claims_by_value c ${subjectAt(view, "c.subject")}
    WHERE ${onField(view, "c", { slot: SLOT.reported, name: "" })} AND c.sort_key = ${sourceKey(source)} AND ${isSeen(view)}
      ${types ? sql`AND ${isIn("s.type", texts(types))}` : NOTHING}
      ${id_prefix ? sql`AND substr(s.id, 1, ${[...id_prefix].length}) = ${id_prefix}` : NOTHING}
    GROUP BY s.subject, s.type, s.id ORDER BY s.type, s.id`);
}

async function describeDrops(view: View, { source }: Sync, entities: readonly Subject[]): Promise<Dropped[]> {
  const claims = groupBy(
    await readClaims(
      view,
      entities.map(({ subjectId }) => subjectId),
      SLOT.seen,
      SLOT.reported,
    ),
    ({ subjectId }) => subjectId,
  );
  return entities.map((entity) => {
    const inSlot = (slot: number): Claim[] =>
      (claims.get(entity.subjectId) ?? []).filter((claim) => claim.slot === slot);
    const reports = inSlot(SLOT.reported).filter((claim) => reportIn(claim)[1]);
    const ownReports = reports.filter(({ policy }) => sourceKey(view.policy(policy).source) === sourceKey(source));
    // An earlier deletion is replaced by the policies that it lists, so that `anyOf` does not nest.
    const earlier = new Map(
      inSlot(SLOT.seen)
        .map(({ policy }) => view.policy(policy))
        .flatMap((policy) => policy.anyOf ?? [policy])
        .map((policy) => [JSON.stringify(policy), policy]),
    );
    const deletedFor = [...earlier].sort(([a], [b]) => compareText(a, b)).map(([, policy]) => policy);
    return { entity, ownReports, deletedFor: reports.length === ownReports.length ? deletedFor : undefined };
  });
}

function deletionFact(commit: Commit, entity: Subject, sync: Sync): Fact {
  const evidence = [
    {
      type: "derivation",
      ref: `sensus://sync/${encodeURIComponent(sync.sync_id)}`,
      title: "No source reports it any more",
    },
  ];
  // Times of receipt stay ahead after the clock has been, and the deletion must not seem to lie in the future.
  const at = commit.receivedAt > commit.now + CLOCK_TOLERANCE ? commit.now : commit.receivedAt;
  return runtimeFact(
    commit,
    RECONCILER,
    {
      kind: "entity.observed",
      subject: plainRef(entity),
      evidence,
      data: { lifecycle: "deleted" },
    },
    at,
  );
}

/** Records what a finished snapshot lacks, deletes what no other source reports, and gives the number deleted. */
export async function sweep(
  commit: Commit,
  { sync, opened }: StoredSync,
  allowsMassDeletion: boolean,
): Promise<number> {
  const { view } = commit;
  const inScope = await reportedBy(view, sync);
  const stale = inScope.filter(({ pos }) => pos < opened);
  const chunks: Dropped[][] = [];
  while (stale.length > 0) chunks.push(await describeDrops(view, sync, stale.splice(0, LIMITS.commitObservations)));

  const deleted = chunks.flat().filter(({ deletedFor }) => deletedFor).length;
  if (isMassDeletion(deleted, inScope.length) && !allowsMassDeletion) {
    throw new SensusError(
      "SYNC_CONFLICT",
      `Completing would delete ${deleted} of the ${inScope.length} entities in scope. If the listing is whole, complete with allow_mass_deletion; if not, abort the sync.`,
    );
  }

  for (const chunk of chunks) {
    await commit.subjects.load(
      view,
      chunk.map(({ entity }) => entity),
    );
    for (const { entity, ownReports, deletedFor } of chunk) {
      for (const report of ownReports) {
        const absence: Presence = { source: sync.source, observation_id: reportIn(report)[0], present: false };
        commit.appendEntry("presence", absence, entity.subjectId, view.policy(report.policy));
      }
      if (deletedFor)
        await commit.appendFact(newFact(deletionFact(commit, entity, sync), { source: RECONCILER, anyOf: deletedFor }));
    }
    // Sending each chunk's rows keeps memory flat however many are deleted.
    commit.projector.flush();
  }
  return deleted;
}
