import type { Snapshot } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import type { BoundedCache } from "../util/cache.js";
import { boundedCache } from "../util/cache.js";
import { remembered } from "../util/collections.js";
import type { Policy, Reader } from "./policy.js";
import type { ReadSettings } from "./read-settings.js";

const CACHED_READERS = 1000;

/**
 * What one reader may read, in a form that SQL can test.
 *
 * Rows do not carry access lists. Each carries the id of its policy, and a tenant has few policies beside its facts. So
 * the reader is tested once against every policy, here in JavaScript, and the results become a string of bytes in which
 * byte n answers for policy n. A statement binds that string and looks up each row's byte (see `View.allows`). Access
 * is thus applied before any limit, count or sort, and a hidden row cannot affect an answer.
 *
 * `default_access` and access restrictions are applied while the mask is made, so changing them rewrites no row.
 */
export interface Mask {
  /**
   * There is one byte for each policy, which is 1 if the reader passes it. It binds as one value however many there
   * are.
   */
  bytes: Uint8Array;
  /**
   * Whether an access restriction hides one subject's facts under a policy that the reader otherwise passes. Only then
   * must statements also test subject policies.
   */
  hidesSubjects: boolean;
  /** Whether the reader passes every policy, in which case statements skip the look-up in `bytes`. */
  hidesNothing: boolean;
}

export function maskOver(policies: readonly Policy[], reader: Reader, readSettings: ReadSettings): Mask {
  const passes = readSettings.testFor(reader);
  const bytes = Buffer.from(policies.map((policy) => Number(passes(policy))));
  const isHiddenBySubject = (policy: Policy, index: number): boolean =>
    policy.about !== undefined && !bytes[index] && passes({ ...policy, about: undefined });
  return { bytes, hidesSubjects: policies.some(isHiddenBySubject), hidesNothing: !bytes.includes(0) };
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
