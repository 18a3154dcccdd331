import type { Snapshot } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import { admits, type Policy, type Reader } from "./policy.js";

const CACHED_READERS = 1000;

/** One tenant's committed policies. They never change and their ids count from 1, so only new ones are fetched. */
export class PolicyCatalog {
  private readonly policies: Policy[] = [];
  private readonly ids = new Map<string, number>();
  private readonly masks = new Map<string, Uint8Array>();

  async catchUp(snapshot: Snapshot, tenant: Tenant): Promise<void> {
    if (tenant.policy_count <= this.policies.length) return;
    const rows = await snapshot.all<{ policy: number; definition: string }>(sql`
      SELECT policy, definition FROM policies
      WHERE tenant = ${tenant.id} AND policy > ${this.policies.length} ORDER BY policy`);
    for (const { policy, definition } of rows) {
      this.policies[policy - 1] = JSON.parse(definition);
      this.ids.set(definition, policy);
    }
    this.masks.clear();
  }

  idOf(definition: string): number | undefined {
    return this.ids.get(definition);
  }

  at(id: number): Policy | undefined {
    return this.policies[id - 1];
  }

  /** One byte a policy: 1 where the reader may read. Binding this costs the same for ten policies or 5,000. */
  maskFor(reader: Reader): Uint8Array {
    const key = JSON.stringify(reader);
    let mask = this.masks.get(key);
    if (!mask) {
      if (this.masks.size >= CACHED_READERS) this.masks.clear();
      mask = Buffer.from(this.policies.map((policy) => Number(admits(policy.access, reader))));
      this.masks.set(key, mask);
    }
    return mask;
  }
}
