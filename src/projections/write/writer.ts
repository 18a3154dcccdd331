import type { Transaction } from "../../db/driver.js";
import type { Sql } from "../../db/sql.js";
import { join, raw, sql, type Value } from "../../db/sql.js";
import type { Tenant } from "../../db/tenants.js";
import { newestFirst } from "../../log/facts.js";
import type { Claim } from "../claim.js";
import type { NewClaim, Rows } from "./fold.js";
import { CLAIMS, EVIDENCE, HISTORY, type Projection, SAMPLES } from "./tables.js";

export function claimKey({ subjectId, slot, name, item, policy }: Claim): string {
  return `${subjectId} ${slot} ${item} ${policy} ${name}`;
}

/** Visits the rows that belong to one entry alone. Claims are left out, since many entries compete for each. */
function eachOwnRow({ history, sample, evidence }: Rows, take: (table: Projection, row: Value[]) => void): void {
  for (const h of history)
    take(HISTORY, [h.subjectId, h.track, h.at, h.seq, h.pos, h.policy, h.slot, h.name, h.item, h.detail]);
  for (const { key, resolvable, at, pos } of evidence) take(EVIDENCE, [key, resolvable, at, pos]);
  if (sample) {
    const { series, at, seq, pos, policy, value, aggregated } = sample;
    take(SAMPLES, [series.subjectId, series.key, at, seq, pos, policy, value, aggregated]);
  }
}

/**
 * Collects the rows of many entries, keeping only the latest claim for each key, and writes each table with one bulk
 * insert and no read.
 */
export class ProjectionWriter {
  private readonly claims = new Map<string, NewClaim>();
  private readonly pending = new Map<Projection, Value[][]>();

  constructor(
    private readonly transaction: Transaction,
    private readonly tenant: Pick<Tenant, "id" | "generation">,
  ) {}

  add(rows: Rows): void {
    for (const claim of rows.claims) this.offer(claim);
    eachOwnRow(rows, this.queue);
  }

  offer(claim: NewClaim): void {
    const key = claimKey(claim);
    const held = this.claims.get(key);
    if (!held || newestFirst(claim, held) < 0) this.claims.set(key, claim);
  }

  /** Sends the rows at once, whereas `add` holds them until `flush`. */
  insert(into: Projection, rows: readonly Value[][]): void {
    this.transaction.insert(into, [this.tenant.id, this.tenant.generation], rows);
  }

  /** Inserts the distinct rows of a query, which is given from its first column on. */
  insertSelected({ table, columns }: Projection, selection: Sql): void {
    const { id, generation } = this.tenant;
    this.transaction.run(sql`
      INSERT INTO ${raw(table)} (tenant, generation, ${raw(Object.keys(columns).join(", "))})
      SELECT DISTINCT CAST(${id} AS BIGINT), CAST(${generation} AS BIGINT), ${selection}`);
  }

  /** Deletes the stored rows whose key begins with the values in `row`. Rows that await `flush` are not affected. */
  readonly remove = ({ table, key }: Projection, row: readonly Value[]): void => {
    const matches = key.slice(0, row.length).map((column, index) => sql`${raw(column)} = ${row[index] ?? null}`);
    this.transaction.run(sql`
      DELETE FROM ${raw(table)}
      WHERE tenant = ${this.tenant.id} AND generation = ${this.tenant.generation} AND ${join(matches, " AND ")}`);
  };

  removeOwnRows(rows: Rows): void {
    eachOwnRow(rows, this.remove);
  }

  flush(): void {
    this.insert(
      CLAIMS,
      Array.from(this.claims.values(), (c) => [
        c.subjectId,
        c.slot,
        c.name,
        c.item,
        c.policy,
        c.at,
        c.seq,
        c.pos,
        c.sortKey,
        c.value,
      ]),
    );
    for (const [table, rows] of this.pending) this.insert(table, rows);
    this.claims.clear();
    this.pending.clear();
  }

  private readonly queue = (table: Projection, row: Value[]): void => {
    const rows = this.pending.get(table);
    if (rows) rows.push(row);
    else this.pending.set(table, [row]);
  };
}
