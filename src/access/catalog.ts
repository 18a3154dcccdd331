import type { Snapshot } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import type { BoundedCache } from "../util/cache.js";
import { boundedCache } from "../util/cache.js";
import { remembered } from "../util/collections.js";
import type { Policy, Reader } from "./policy.js";
import type { ReadSettings } from "./read-settings.js";

const CACHED_READERS = 1000;

/** What one reader may read. */
export interface Mask {
  /** One byte a policy: 1 where it may. Binding this costs the same for ten policies or 5,000. */
  bytes: Uint8Array;
  /** A gate hides some subject's facts, though the reader may read others under the same policy. */
  hidesSubjects: boolean;
  /** It passes every policy, so rows need no test. */
  hidesNothing: boolean;
}

export function maskOver(policies: readonly Policy[], reader: Reader, readSettings: ReadSettings): Mask {
  const passes = readSettings.testFor(reader);
  const bytes = Buffer.from(policies.map((policy) => Number(passes(policy))));
  const isRestrictedOff = (policy: Policy, index: number): boolean =>
    policy.about !== undefined && !bytes[index] && passes({ ...policy, about: undefined });
  return { bytes, hidesSubjects: policies.some(isRestrictedOff), hidesNothing: !bytes.includes(0) };
}

/** One tenant's committed policies. They never change and their ids count from 1, so only new ones are fetched. */
export class PolicyCatalog {
  private readonly policies: Policy[] = [];
  private readonly ids = new Map<string, number>();
  private masks = new WeakMap<ReadSettings, BoundedCache<string, Mask>>();

  async catchUp(snapshot: Snapshot, tenant: Tenant): Promise<void> {
    if (tenant.policy_count <= this.policies.length) return;
    const rows = await snapshot.all<{ policy: number; definition: string }>(sql`
      SELECT policy, definition FROM policies
      WHERE tenant = ${tenant.id} AND policy > ${this.policies.length} ORDER BY policy`);
    for (const { policy, definition } of rows) {
      this.policies[policy - 1] = JSON.parse(definition);
      this.ids.set(definition, policy);
    }
    this.masks = new WeakMap();
  }

  idOf(definition: string): number | undefined {
    return this.ids.get(definition);
  }

  at(id: number): Policy | undefined {
    return this.policies[id - 1];
  }

  maskFor(reader: Reader, readSettings: ReadSettings): Mask {
    const masks = remembered(this.masks, readSettings, () => boundedCache<string, Mask>(CACHED_READERS));
    return remembered(masks, JSON.stringify(reader), () => maskOver(this.policies, reader, readSettings));
  }
}
