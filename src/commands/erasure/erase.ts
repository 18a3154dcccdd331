import { randomUUID } from "node:crypto";
import { exists, ints, raw, sql } from "../../db/sql.js";
import { ERASED, entryAt } from "../../log/entries.js";
import { factById, type LoggedFact, stored, toLoggedFact } from "../../log/facts.js";
import { SLOT } from "../../projections/claim.js";
import { subjectsByRef } from "../../projections/read/subjects.js";
import { PROJECTIONS } from "../../projections/write/tables.js";
import { RECONCILER } from "../../protocol/control.js";
import { ERASED_TYPE, type Erasure } from "../../protocol/erasure.js";
import { SensusError } from "../../protocol/errors.js";
import { toBody } from "../../protocol/fact.js";
import type { EntityRef } from "../../protocol/observation.js";
import { invalidArgument } from "../../protocol/schema.js";
import type { Commit } from "../../store/commit.js";
import { schedule } from "../../store/scheduler.js";
import { evaluateChanges } from "../../store/stages.js";
import { quote } from "../../util/errors.js";
import { forgetCheckpoints } from "../checkpoints.js";
import { blanked } from "./blank.js";
import { rewriteEntry, searchLog } from "./rewrite.js";
import { type Erased, eraseFromSignals } from "./signals.js";

export interface ErasureResult {
  /** How many facts lost all their content. */
  erased: number;
  /** How many other facts had their mentions of the subject blanked. */
  blanked: number;
}

function newStandIn(): EntityRef {
  return { type: ERASED_TYPE, id: randomUUID() };
}

class Eraser implements Erased {
  readonly ids = new Set<string>();
  private readonly subjectIds = new Set<number>();
  readonly forgotten = new Set<number>();
  blanked = 0;
  private readonly targets = new Set<number>();

  constructor(private readonly commit: Commit) {}

  async eraseFact(id: string): Promise<void> {
    const fact = await factById(this.commit.view, id);
    if (!fact) throw new SensusError("NOT_FOUND", `No observation has the id ${quote(id)}.`);
    if (!fact.observation) return;
    if (fact.remains.source.system === RECONCILER.system) {
      throw invalidArgument(
        "observation_id",
        "is a sync's deletion, which has no content of its own. Erase its subject instead",
      );
    }
    await this.rewrite([fact], (one) => this.tombstone(one));
  }

  async eraseSubject(ref: EntityRef): Promise<void> {
    const { view } = this.commit;
    const subjectId = (await subjectsByRef(view, [ref], raw("TRUE")))[0]?.subjectId ?? 0;
    const standIn = newStandIn();
    const mayName = sql`(l.subject = ${subjectId} OR replace(l.body, ${JSON.stringify(ref.id)}, '') <> l.body)`;
    for await (const rows of searchLog(this.commit, sql`l.observation_id IS NOT NULL AND ${mayName}`)) {
      await this.rewrite(
        rows.map((row) => toLoggedFact(view, row)),
        (fact) => (fact.subjectId === subjectId ? this.tombstone(fact) : this.blank(fact, ref, standIn)),
      );
    }
    if (subjectId) this.forget(subjectId, standIn);
    await forgetCheckpoints(this.commit, ref);
  }

  /** A subject's id may itself be sensitive, so it is forgotten once no fact with content refers to it. */
  async forgetUnused(): Promise<void> {
    const { view } = this.commit;
    const candidates = [...new Set([...this.subjectIds, ...this.targets])].filter(
      (subjectId) => !this.forgotten.has(subjectId),
    );
    const hasContent = sql`EXISTS (
      SELECT 1 FROM history h ${entryAt(view, "h.pos")}
      WHERE ${view.live("h")} AND h.subject = w.value AND l.observation_id IS NOT NULL AND l.erased <> ${ERASED.all} LIMIT 1 OFFSET 0)`;
    const isCorrectedTarget = sql`w.value IN (
      SELECT l.target FROM corrections x ${entryAt(view, "x.target")} WHERE ${view.live("x")} AND l.target IS NOT NULL)`;
    const unused = await view.all<{ value: number }>(sql`
      SELECT w.value FROM ${ints(candidates)} w
      WHERE NOT ${exists("claims", "k", sql`${view.live("k")} AND k.subject = w.value AND k.slot = ${SLOT.seen}`)}
        AND NOT ${exists("claims_by_target", "k", sql`${view.live("k")} AND k.item = w.value`)} AND NOT ${hasContent}
        AND NOT (${isCorrectedTarget})`);
    for (const { value } of unused) this.forget(value, newStandIn());
  }

  private async rewrite(facts: readonly LoggedFact[], change: (fact: LoggedFact) => LoggedFact): Promise<void> {
    const pairs = facts.map((fact) => [fact, change(fact)] as const).filter(([before, after]) => before !== after);
    await this.commit.projector.replace(
      pairs.map(([before]) => before),
      pairs.map(([, after]) => after),
    );
    for (const [, fact] of pairs) {
      rewriteEntry(this.commit, fact, fact.observation ? toBody(fact.observation) : JSON.stringify(fact.remains));
    }
  }

  private tombstone(fact: LoggedFact): LoggedFact {
    this.ids.add(fact.id);
    this.subjectIds.add(fact.subjectId);
    if (fact.target) this.targets.add(fact.target);
    return { ...fact, observation: undefined, target: 0, erased: ERASED.all };
  }

  private blank(fact: LoggedFact, ref: EntityRef, standIn: EntityRef): LoggedFact {
    const before = stored(fact).observation;
    const observation = blanked(before, ref, standIn);
    if (JSON.stringify(observation) === JSON.stringify(before)) return fact;
    this.blanked++;
    return { ...fact, observation, erased: ERASED.mentions };
  }

  private forget(subjectId: number, { type, id }: EntityRef): void {
    const { transaction, tenant } = this.commit;
    transaction.run(
      sql`UPDATE subjects SET type = ${type}, id = ${id} WHERE tenant = ${tenant.id} AND subject = ${subjectId}`,
    );
    this.forgotten.add(subjectId);
  }
}

/**
 * Erases one fact, or a subject with all its facts and every mention of it. This is the only operation that changes
 * entries of the log.
 *
 * An erased fact leaves a tombstone with its position, its id and its `Remains`. So a redelivery is a duplicate and
 * cannot bring the content back, and a correction or access restriction that it made still holds.
 *
 * Content has been copied to other places, and each is cleared in this commit: the projections (see `withdraw`), the
 * subject's row, producers' checkpoints that name it, the text of Signals, and other generations of the projections.
 * The bytes also linger in the database's files, which a `scrub:` task clears afterwards.
 */
export async function erase(commit: Commit, { subject, observation_id }: Erasure): Promise<ErasureResult> {
  const { transaction, tenant } = commit;
  const eraser = new Eraser(commit);
  if (subject) await eraser.eraseSubject(subject);
  else await eraser.eraseFact(observation_id ?? "");
  const result = { erased: eraser.ids.size, blanked: eraser.blanked };
  if (result.erased + result.blanked === 0) return result;

  await eraser.forgetUnused();
  // The changes are judged below, and a forgotten subject's old ref must not get into a new Signal entry.
  for (const forgotten of eraser.forgotten) commit.changes.touched.known.delete(forgotten);
  await eraseFromSignals(commit, eraser, subject);
  // Other generations may hold the content too. A rebuild that is under way notices the reset and starts again.
  for (const { table } of PROJECTIONS) {
    for (const side of ["<", ">"]) {
      transaction.run(
        sql`DELETE FROM ${raw(table)} WHERE tenant = ${tenant.id} AND generation ${raw(side)} ${tenant.generation}`,
      );
    }
  }
  tenant.next_generation = 0;
  tenant.erasures++;
  commit.appendEntry("erasure", result);
  schedule(commit, "scrub:");
  await evaluateChanges(commit);
  return result;
}
