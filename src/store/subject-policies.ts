import type { ReadSettings } from "../access/read-settings.js";
import type { View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import { sql, type Value } from "../db/sql.js";
import { SLOT } from "../projections/claim.js";
import type { AccessRestriction } from "../protocol/control.js";
import type { EntityRef } from "../protocol/observation.js";
import { subjectKey } from "../protocol/refs.js";
import type { PolicyIds } from "./interning.js";

const GATED: BulkInsert = {
  table: "gated",
  shared: ["tenant"],
  columns: { subject: "int", policy: "int", gated_policy: "int" },
  onConflict: "ON CONFLICT DO NOTHING",
};

/** Gates by the key of their subject, and by its interned id, which outlasts an erasure of the subject. */
type RestrictionIndex = Map<string | number, AccessRestriction>;

const indexes = new WeakMap<ReadSettings, RestrictionIndex>();

function indexOf(readSettings: ReadSettings): RestrictionIndex {
  const index: RestrictionIndex =
    indexes.get(readSettings) ??
    new Map(
      readSettings.restrictions.flatMap((gate): [string | number, AccessRestriction][] => [
        [gate.subject, gate],
        [gate.setOn, gate],
      ]),
    );
  indexes.set(readSettings, index);
  return index;
}

/**
 * A gate on a subject must hide its facts and no others under the same policies. So each policy in use on such a
 * subject gets a addSubjectPolicy that names the subject, and readers test that too. No fact is rewritten, whatever their number.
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

  /** For each new fact. */
  note(subjectId: number, ref: EntityRef, policy: number): void {
    if (this.known.size + this.added.size === 0) return;
    const gate = this.find(subjectId) ?? this.find(subjectKey(ref));
    if (gate) this.addSubjectPolicy(subjectId, policy, gate);
  }

  isNew(subjectId: number): boolean {
    return !this.find(subjectId);
  }

  /** For a subject's first gate, once its earlier facts are flushed. */
  async open(subjectId: number, gate: AccessRestriction): Promise<void> {
    const { view } = this;
    this.added.set(subjectId, gate).set(gate.subject, gate);
    const inUse = await view.all<{ policy: number }>(sql`
      SELECT h.policy FROM history h WHERE ${view.live("h")} AND h.subject = ${subjectId}
      UNION SELECT c.policy FROM claims c WHERE ${view.live("c")} AND c.subject = ${subjectId} AND c.slot = ${SLOT.seen}`);
    for (const { policy } of inUse) this.addSubjectPolicy(subjectId, policy, gate);
  }

  flush(transaction: Transaction): void {
    transaction.insert(GATED, [this.view.tenant.id], [...this.rows.values()]);
    this.rows.clear();
  }

  private find(key: string | number): AccessRestriction | undefined {
    return this.known.get(key) ?? this.added.get(key);
  }

  private addSubjectPolicy(subjectId: number, id: number, gate: AccessRestriction): void {
    const policy = this.view.policy(id);
    // A fact that names its own subject as its container is behind the gate already.
    if (policy.container === gate.container && !policy.requires) return;
    this.rows.set(`${subjectId} ${id}`, [subjectId, id, this.policies.intern({ ...policy, about: gate.subject })]);
  }
}
