import type { ReadSettings } from "../access/read-settings.js";
import type { View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import { sql, type Value } from "../db/sql.js";
import { SLOT } from "../projections/claim.js";
import type { AccessRestriction } from "../protocol/control.js";
import type { EntityRef } from "../protocol/observation.js";
import { subjectKey } from "../protocol/refs.js";
import type { PolicyIds } from "./interning.js";

/** Maps a subject and a policy to their subject policy. `gated` and `gated_policy` are the stored names. */
const GATED: BulkInsert = {
  table: "gated",
  shared: ["tenant"],
  columns: { subject: "int", policy: "int", gated_policy: "int" },
  onConflict: "ON CONFLICT DO NOTHING",
};

/**
 * Access restrictions, indexed by their subject's key and also by its id, which still matches after the subject is
 * erased.
 */
type RestrictionIndex = Map<string | number, AccessRestriction>;

const indexes = new WeakMap<ReadSettings, RestrictionIndex>();

function indexOf(readSettings: ReadSettings): RestrictionIndex {
  const index: RestrictionIndex =
    indexes.get(readSettings) ??
    new Map(
      readSettings.restrictions.flatMap((restriction): [string | number, AccessRestriction][] => [
        [restriction.subject, restriction],
        [restriction.setOn, restriction],
      ]),
    );
  indexes.set(readSettings, index);
  return index;
}

/**
 * Makes the subject policies, through which an access restriction hides the facts about one subject.
 *
 * A reader's mask has one byte for each policy, and many subjects share a policy, so the mask alone cannot hide one
 * confidential issue and show the rest of its project. Moving the facts to another policy would rewrite the
 * log. Instead, each policy in use on a restricted subject gets a copy whose `about` names the subject. The copy has
 * its own byte in the mask, and a small table leads from (subject, policy) to it. `View.readable` then requires both
 * bytes.
 *
 * The copies do not say who may read, so they stay valid when the restriction is changed or lifted.
 */
export class SubjectPolicies {
  private readonly known: RestrictionIndex;
  private readonly added: RestrictionIndex = new Map();
  private readonly rows = new Map<string, Value[]>();

  constructor(
    private readonly view: View,
    private readonly policies: PolicyIds,
  ) {
    this.known = indexOf(view.readSettings);
  }

  /** Call this for each new fact, since it may bring a restricted subject a policy that has no copy yet. */
  note(subjectId: number, ref: EntityRef, policy: number): void {
    if (this.known.size + this.added.size === 0) return;
    const restriction = this.find(subjectId) ?? this.find(subjectKey(ref));
    if (restriction) this.addSubjectPolicy(subjectId, policy, restriction);
  }

  isNew(subjectId: number): boolean {
    return !this.find(subjectId);
  }

  /** Handles a subject's first access restriction, by covering every policy that is already in use on it. */
  async open(subjectId: number, restriction: AccessRestriction): Promise<void> {
    const { view } = this;
    this.added.set(subjectId, restriction).set(restriction.subject, restriction);
    const inUse = await view.all<{ policy: number }>(sql`
      SELECT h.policy FROM history h WHERE ${view.live("h")} AND h.subject = ${subjectId}
      UNION SELECT c.policy FROM claims c WHERE ${view.live("c")} AND c.subject = ${subjectId} AND c.slot = ${SLOT.seen}`);
    for (const { policy } of inUse) this.addSubjectPolicy(subjectId, policy, restriction);
  }

  flush(transaction: Transaction): void {
    transaction.insert(GATED, [this.view.tenant.id], [...this.rows.values()]);
    this.rows.clear();
  }

  private find(key: string | number): AccessRestriction | undefined {
    return this.known.get(key) ?? this.added.get(key);
  }

  private addSubjectPolicy(subjectId: number, id: number, restriction: AccessRestriction): void {
    const policy = this.view.policy(id);
    // A fact whose container is its own subject is already covered, since a restriction also applies by container.
    if (policy.container === restriction.container && !policy.requires) return;
    this.rows.set(`${subjectId} ${id}`, [
      subjectId,
      id,
      this.policies.intern({ ...policy, about: restriction.subject }),
    ]);
  }
}
