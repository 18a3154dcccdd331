import type { View } from "../../access/view.js";
import { ints, lookUp, raw, sql } from "../../db/sql.js";
import { entryAt, kindOf } from "../../log/entries.js";
import { newestFirst, rowsAt, toLoggedFact } from "../../log/facts.js";
import { groupBy } from "../../util/collections.js";
import { CLAIM_COLUMNS, type Claim, SLOT } from "../claim.js";
import { foldFact, foldPresence, type HistoryRow, type Rows, TRACK } from "../write/fold.js";
import { claimKey } from "../write/writer.js";
import { readClaims } from "./entities.js";
import { type Horizon, newestPositions, trackPositions, upTo } from "./history.js";
import { newestStoredSamples, readStoredSeries } from "./samples.js";

/** What the projections held of one subject at a horizon. */
export interface PastProjections {
  /** The subject's own claims, and those of the relations that point at it. */
  claims: Claim[];
  /** These include at least the two newest samples of each series. */
  samples: NonNullable<Rows["sample"]>[];
  /** The events and state changes that were believed then, and have been corrected since. */
  corrected: HistoryRow[];
}

/**
 * Finds the entries that may have counted at the horizon, through today's projections and among the facts withdrawn
 * since.
 */
async function positionsInPlay(view: View, subjectId: number, horizon: Horizon): Promise<number[]> {
  const [own, incoming, series] = await Promise.all([
    readClaims(view, [subjectId], SLOT.state, SLOT.event),
    view.all<Claim>(sql`
      SELECT ${CLAIM_COLUMNS} FROM ${ints([subjectId])} w
      ${lookUp("claims_by_target", "c", sql`${view.sees("c")} AND c.item = w.value`)}`),
    readStoredSeries(view, [subjectId]),
  ]);
  const onTimeline = own.filter(({ slot }) => slot === SLOT.state || slot === SLOT.event);
  const known = sql`h.pos <= ${horizon.pos}`;
  const found = await Promise.all([
    newestPositions(view, [...onTimeline, ...incoming], horizon),
    trackPositions(
      view,
      subjectId,
      TRACK.structure,
      sql`${known} AND (${upTo("h", horizon)} OR ${raw(`h.slot = ${SLOT.attribute}`)})`,
    ),
    trackPositions(view, subjectId, TRACK.withdrawn, known),
    newestStoredSamples(view, series, 2, horizon).then((samples) => samples.map(({ pos }) => pos)),
    view
      .all<{ pos: number }>(sql`
        SELECT l.pos FROM corrections x ${entryAt(view, "x.target")}
        WHERE ${view.live("x")} AND x.target <= ${horizon.pos} AND x.pos > ${horizon.pos} AND l.target = ${subjectId}`)
      .then((rows) => rows.map(({ pos }) => pos)),
  ]);
  return found.flat();
}

/**
 * Rebuilds one subject's past in memory, by running its stored entries through the usual fold. The reader's access is
 * today's, so a look back cannot reveal what has since been hidden.
 */
export async function readPast(view: View, subjectId: number, horizon: Horizon): Promise<PastProjections> {
  const entries = groupBy(
    await rowsAt(view, await positionsInPlay(view, subjectId, horizon)),
    (row) => kindOf(row) === "presence",
  );
  const facts = (entries.get(false) ?? []).map((row) => toLoggedFact(view, row));
  const correctedSince = new Set(facts.flatMap(({ pos, correctedAt }) => (correctedAt > horizon.pos ? [pos] : [])));
  const folded = [
    ...facts.map((fact) => foldFact(correctedSince.has(fact.pos) ? { ...fact, correctedAt: 0 } : fact)),
    ...(entries.get(true) ?? []).map(({ policy, pos, received_at, body }) =>
      foldPresence({ subjectId, policy: policy ?? 0, pos, receivedAt: received_at }, JSON.parse(body)),
    ),
  ];
  const concerns = (claim: Claim): boolean =>
    claim.subjectId === subjectId || (claim.slot === SLOT.relation && claim.item === subjectId);
  const claims = folded.flatMap((rows) => rows.claims).filter((claim) => claim.at <= horizon.at && concerns(claim));
  return {
    claims: Array.from(groupBy(claims.sort(newestFirst), claimKey).values(), ([newest]) => newest),
    samples: folded.flatMap(({ sample }) => (sample && sample.at <= horizon.at ? [sample] : [])),
    corrected: folded
      .flatMap(({ history }) => history)
      .filter((row) => correctedSince.has(row.pos) && row.track === TRACK.timeline && row.at <= horizon.at),
  };
}
