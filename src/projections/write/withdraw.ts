import type { View } from "../../access/view.js";
import { ints, isIn, lookUp, sql } from "../../db/sql.js";
import type { LoggedFact } from "../../log/facts.js";
import { factsAt } from "../../log/facts.js";
import { groupBy } from "../../util/collections.js";
import { CLAIM_COLUMNS, type Claim, SLOT } from "../claim.js";
import { newestPositions, trackPositions } from "../read/history.js";
import { foldFact, type NewClaim, TRACK } from "./fold.js";
import { CLAIMS } from "./tables.js";
import { claimKey, type ProjectionWriter } from "./writer.js";

const FIRST_CHUNK = 16;
const LARGEST_CHUNK = 1024;

function isEntityField({ slot }: Claim): boolean {
  return slot === SLOT.name || slot === SLOT.lifecycle || slot === SLOT.attribute;
}

async function claimsOfFactsAt(view: View, positions: readonly number[]): Promise<NewClaim[]> {
  return (await factsAt(view, positions)).flatMap((fact) => foldFact(fact).claims);
}

/**
 * History does not say which fields an entity fact set, so the facts are folded again, newest first, until every gap is
 * filled.
 */
async function refillEntityFields(view: View, writer: ProjectionWriter, gaps: [Claim, ...Claim[]]): Promise<void> {
  const [{ subjectId, policy }] = gaps;
  const open = new Set(gaps.map(claimKey));
  const positions = await trackPositions(
    view,
    subjectId,
    TRACK.structure,
    sql`h.slot = ${SLOT.attribute} AND h.policy = ${policy}`,
  );
  for (let size = FIRST_CHUNK; open.size > 0 && positions.length > 0; size = Math.min(size * 4, LARGEST_CHUNK)) {
    const fillers = (await claimsOfFactsAt(view, positions.splice(0, size))).filter(
      (claim) => isEntityField(claim) && open.has(claimKey(claim)),
    );
    for (const claim of fillers) {
      writer.offer(claim);
      open.delete(claimKey(claim));
    }
  }
}

/**
 * Refills the `seen` claim from the subject's newest remaining fact. That fact either holds one of the other claims, or
 * is an entity fact that sets no field, which only history lists.
 */
async function refillSeen(view: View, writer: ProjectionWriter, gap: Claim): Promise<void> {
  const holders = await view.all<{ pos: number }>(sql`
    SELECT c.pos FROM ${ints([gap.subjectId])} w ${lookUp("claims", "c", sql`${view.live("c")} AND c.subject = w.value`)}
    WHERE c.policy = ${gap.policy} AND c.slot <> ${SLOT.reported} AND c.slot < ${SLOT.restriction}
    ORDER BY c.at DESC, c.seq DESC, c.pos DESC LIMIT 1`);
  const positions = [
    ...holders.map(({ pos }) => pos),
    ...(await newestPositions(view, [{ ...gap, slot: SLOT.attribute }])),
  ];
  for (const claim of await claimsOfFactsAt(view, positions)) writer.offer(claim);
}

/**
 * Takes corrected or erased facts out of the projections. Their rows must already be stored, and `view` must flush
 * `writer` before each read, as the projector's does.
 *
 * History, sample and evidence rows belong to one fact, and are simply deleted. Claims are harder, because a claim
 * keeps only the latest value, and the one that it replaced is gone. So each claim that a withdrawn fact held becomes a
 * gap. History leads to the newest remaining fact for that slot, which is folded again to fill it. `seen` is refilled
 * last, since it is worked out from the other claims. `reported` is left, because the source did report the entity.
 *
 * This avoids replaying the whole subject, which may have years of facts.
 */
export async function withdraw(view: View, writer: ProjectionWriter, facts: readonly LoggedFact[]): Promise<void> {
  for (const fact of facts) writer.removeOwnRows(foldFact(fact));
  const gaps = await view.all<Claim>(sql`
    SELECT ${CLAIM_COLUMNS} FROM ${ints(new Set(facts.map(({ subjectId }) => subjectId)))} w
    ${lookUp("claims", "c", sql`${view.live("c")} AND c.subject = w.value`)}
    WHERE c.slot <> ${SLOT.reported} AND ${isIn("c.pos", ints(facts.map(({ pos }) => pos)))}`);
  for (const { subjectId, slot, name, item, policy } of gaps)
    writer.remove(CLAIMS, [subjectId, slot, name, item, policy]);

  const ownSlots = gaps.filter((gap) => gap.slot !== SLOT.seen && !isEntityField(gap));
  for (const claim of await claimsOfFactsAt(view, await newestPositions(view, ownSlots))) writer.offer(claim);
  for (const fields of groupBy(
    gaps.filter(isEntityField),
    ({ subjectId, policy }) => `${subjectId} ${policy}`,
  ).values()) {
    await refillEntityFields(view, writer, fields);
  }

  for (const gap of gaps.filter(({ slot }) => slot === SLOT.seen)) await refillSeen(view, writer, gap);
}
