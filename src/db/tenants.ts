import type { Micros } from "../protocol/time.js";
import type { Snapshot, Transaction } from "./driver.js";
import { NOTHING, ROW_LOCK, sql } from "./sql.js";

export interface Tenant {
  id: number;
  name: string;
  last_pos: number;
  received_at: Micros;
  subject_count: number;
  policy_count: number;
  version: number;
  generation: number;
}

async function selectTenant(snapshot: Snapshot, name: string, lock: boolean): Promise<Tenant | undefined> {
  const [tenant] = await snapshot.all<Tenant>(sql`
    SELECT id, name, last_pos, received_at, subject_count, policy_count, version, generation
    FROM tenants WHERE name = ${name} ${lock ? ROW_LOCK : NOTHING}`);
  return tenant;
}

/** A tenant that has written nothing reads as an empty one: no row has the id 0. */
export async function readTenant(snapshot: Snapshot, name: string): Promise<Tenant> {
  const empty = {
    id: 0,
    name,
    last_pos: 0,
    received_at: 0,
    subject_count: 0,
    policy_count: 0,
    version: 0,
    generation: 0,
  };
  return (await selectTenant(snapshot, name, false)) ?? empty;
}

/** Makes this transaction the tenant's only writer, which puts log positions in commit order. */
export async function lockTenant(transaction: Transaction, name: string): Promise<Tenant> {
  const tenant = await selectTenant(transaction, name, true);
  if (tenant) return tenant;
  transaction.run(sql`INSERT INTO tenants (name) VALUES (${name}) ON CONFLICT (name) DO NOTHING`);
  return lockTenant(transaction, name);
}

export function saveTenant(transaction: Transaction, tenant: Tenant): void {
  transaction.run(sql`
    UPDATE tenants SET last_pos = ${tenant.last_pos}, received_at = ${tenant.received_at},
      subject_count = ${tenant.subject_count}, policy_count = ${tenant.policy_count},
      version = ${tenant.version}, generation = ${tenant.generation}
    WHERE id = ${tenant.id}`);
}
