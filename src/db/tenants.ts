import type { Snapshot, Transaction } from "./driver.js";
import { join, NOTHING, ROW_LOCK, raw, sql } from "./sql.js";

const EMPTY = {
  last_pos: 0,
  received_at: 0,
  subject_count: 0,
  policy_count: 0,
  version: 0,
  erasures: 0,
  generation: 0,
  next_generation: 0,
  /** What the clock said at the last commit. */
  clock_at: 0,
  /** A digest of the built-in rules and measures that the last commit had. */
  judged_with: 0,
};

export type Tenant = { id: number; name: string } & typeof EMPTY;

const COUNTERS = Object.keys(EMPTY) as (keyof typeof EMPTY)[];

async function selectTenant(snapshot: Snapshot, name: string, lock: boolean): Promise<Tenant | undefined> {
  const [tenant] = await snapshot.all<Tenant>(
    sql`SELECT * FROM tenants WHERE name = ${name} ${lock ? ROW_LOCK : NOTHING}`,
  );
  return tenant;
}

/**
 * A tenant that has written nothing gets the id 0, which no row has, so every query finds it empty. A database that is
 * read without its later migrations lacks some columns, which then count as 0.
 */
export async function readTenant(snapshot: Snapshot, name: string): Promise<Tenant> {
  return { id: 0, name, ...EMPTY, ...(await selectTenant(snapshot, name, false)) };
}

/** Makes this transaction the tenant's only writer, which puts log positions in commit order. */
export async function lockTenant(transaction: Transaction, name: string): Promise<Tenant> {
  const tenant = await selectTenant(transaction, name, true);
  if (tenant) return tenant;
  transaction.run(sql`INSERT INTO tenants (name) VALUES (${name}) ON CONFLICT (name) DO NOTHING`);
  return lockTenant(transaction, name);
}

export function saveTenant(transaction: Transaction, tenant: Tenant): void {
  const assignments = COUNTERS.map((counter) => sql`${raw(counter)} = ${tenant[counter]}`);
  transaction.run(sql`UPDATE tenants SET ${join(assignments, ", ")} WHERE id = ${tenant.id}`);
}
