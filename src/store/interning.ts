import type { PolicyCatalog } from "../access/catalog.js";
import type { Policy } from "../access/policy.js";
import type { View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import { raw, type Value } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import { subjectsByRef } from "../projections/read/subjects.js";
import type { EntityRef } from "../protocol/observation.js";
import { refKey } from "../protocol/refs.js";
import type { BoundedCache } from "../util/cache.js";

const SUBJECTS: BulkInsert = {
  table: "subjects",
  shared: ["tenant"],
  columns: { subject: "int", type: "text", id: "text" },
};

const POLICIES: BulkInsert = {
  table: "policies",
  shared: ["tenant"],
  columns: { policy: "int", last_pos: "int", definition: "text" },
  onConflict: "ON CONFLICT (tenant, policy) DO UPDATE SET last_pos = excluded.last_pos",
};

/**
 * Assigns subject ids within one commit. New ids stay out of the process-wide cache, because the commit may yet roll
 * back.
 */
export class SubjectIds {
  private readonly ids = new Map<string, number>();
  private readonly added: Value[][] = [];

  constructor(
    private readonly tenant: Tenant,
    private readonly cache: BoundedCache<string, number>,
  ) {}

  /**
   * Loads the stored ids of these refs. Every ref must pass through here before `idOf`, which takes an unloaded ref for
   * a new subject.
   */
  async load(view: View, refs: Iterable<EntityRef>): Promise<void> {
    const prefix = `${this.tenant.id}.${this.tenant.erasures} `;
    const missing = new Map<string, EntityRef>();
    for (const ref of refs) {
      const key = refKey(ref);
      if (this.ids.has(key)) continue;
      const cached = this.cache.get(prefix + key);
      if (cached === undefined) missing.set(key, ref);
      else this.ids.set(key, cached);
    }
    if (missing.size === 0) return;

    for (const found of await subjectsByRef(view, [...missing.values()], raw("TRUE"))) {
      this.ids.set(refKey(found), found.subjectId);
      this.cache.set(prefix + refKey(found), found.subjectId);
    }
  }

  idOf(ref: EntityRef): number {
    const key = refKey(ref);
    let id = this.ids.get(key);
    if (id === undefined) {
      id = ++this.tenant.subject_count;
      this.ids.set(key, id);
      this.added.push([id, ref.type, ref.id]);
    }
    return id;
  }

  flush(transaction: Transaction): void {
    transaction.insert(SUBJECTS, [this.tenant.id], this.added.splice(0));
  }
}

/**
 * Assigns policy ids within one commit. It also records each policy's last log position, from which readers' watermarks
 * are found.
 */
export class PolicyIds {
  private readonly addedIds = new Map<string, number>();
  private readonly added = new Map<number, Policy>();
  private readonly unwritten = new Map<number, [id: number, lastPos: number, definition: string]>();
  private readonly definitions = new Map<number, string>();

  constructor(
    private readonly tenant: Tenant,
    private readonly catalog: PolicyCatalog,
  ) {}

  intern(policy: Policy): number {
    const definition = JSON.stringify(policy);
    let id = this.catalog.idOf(definition) ?? this.addedIds.get(definition);
    if (id === undefined) {
      id = ++this.tenant.policy_count;
      this.addedIds.set(definition, id);
      this.added.set(id, JSON.parse(definition));
      this.unwritten.set(id, [id, 0, definition]);
    }
    this.definitions.set(id, definition);
    return id;
  }

  /** Records that the entry at `pos` uses a policy. The id must come from `intern`. */
  noteUse(id: number, pos: number): void {
    this.unwritten.set(id, [id, pos, this.definitions.get(id) ?? ""]);
  }

  at(id: number): Policy | undefined {
    return this.added.get(id) ?? this.catalog.at(id);
  }

  flush(transaction: Transaction): void {
    transaction.insert(POLICIES, [this.tenant.id], [...this.unwritten.values()]);
    this.unwritten.clear();
  }
}
