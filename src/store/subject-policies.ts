import type { Terms } from "../access/read-settings.js";
import type { View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import { sql, type Value } from "../db/sql.js";
import { SLOT } from "../projections/claim.js";
import type { Gate } from "../protocol/control.js";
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
type GateIndex = Map<string | number, Gate>;

const indexes = new WeakMap<Terms, GateIndex>();

function indexOf(terms: Terms): GateIndex {
  const index: GateIndex =
    indexes.get(terms) ??
    new Map(
      terms.gates.flatMap((gate): [string | number, Gate][] => [
        [gate.subject, gate],
        [gate.setOn, gate],
      ]),
    );
  indexes.set(terms, index);
  return index;
}

/**
 * A gate on a subject must hide its facts and no others under the same policies. So each policy in use on such a
 * subject gets a twin that names the subject, and readers test that too. No fact is rewritten, whatever their number.
 */
export class GatedPolicies {
  private readonly known: GateIndex;
  private readonly added: GateIndex = new Map();
  private readonly rows = new Map<string, Value[]>();

  constructor(
    private readonly view: View,
    private readonly policies: PolicyIds,
  ) {
    this.known = indexOf(view.terms);
  }

  /** For each new fact. */
  note(subject: number, ref: EntityRef, policy: number): void {
    if (this.known.size + this.added.size === 0) return;
    const gate = this.find(subject) ?? this.find(subjectKey(ref));
    if (gate) this.twin(subject, policy, gate);
  }

  isNew(subject: number): boolean {
    return !this.find(subject);
  }

  /** For a subject's first gate, once its earlier facts are flushed. */
  async open(subject: number, gate: Gate): Promise<void> {
    const { view } = this;
    this.added.set(subject, gate).set(gate.subject, gate);
    const inUse = await view.all<{ policy: number }>(sql`
      SELECT h.policy FROM history h WHERE ${view.live("h")} AND h.subject = ${subject}
      UNION SELECT c.policy FROM claims c WHERE ${view.live("c")} AND c.subject = ${subject} AND c.slot = ${SLOT.seen}`);
    for (const { policy } of inUse) this.twin(subject, policy, gate);
  }

  flush(transaction: Transaction): void {
    transaction.insert(GATED, [this.view.tenant.id], [...this.rows.values()]);
    this.rows.clear();
  }

  private find(key: string | number): Gate | undefined {
    return this.known.get(key) ?? this.added.get(key);
  }

  private twin(subject: number, id: number, gate: Gate): void {
    const policy = this.view.policy(id);
    // A fact that names its own subject as its container is behind the gate already.
    if (policy.container === gate.container && !policy.requires) return;
    this.rows.set(`${subject} ${id}`, [subject, id, this.policies.intern({ ...policy, about: gate.subject })]);
  }
}
