import type { BulkInsert, Transaction } from "../db/driver.js";
import type { Value } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import { newestFirst } from "./claim.js";
import { type FactRows, foldFact, type NewClaim, type PlacedFact } from "./fold.js";

/** The columns that lead every projection's key. */
export const PROJECTION_KEY = ["tenant", "generation"] as const;

const ORDER = { at: "int", seq: "int", pos: "int" } as const;

const CLAIMS: BulkInsert = {
  table: "claims",
  shared: PROJECTION_KEY,
  columns: {
    subject: "int",
    slot: "int",
    name: "text",
    item: "int",
    policy: "int",
    ...ORDER,
    sort_key: "text",
    value: "text",
  },
  onConflict: `
    ON CONFLICT (tenant, generation, subject, slot, name, item, policy) DO UPDATE
    SET at = excluded.at, seq = excluded.seq, pos = excluded.pos, sort_key = excluded.sort_key, value = excluded.value
    WHERE (excluded.at, excluded.seq, excluded.pos) > (claims.at, claims.seq, claims.pos)`,
};

const HISTORY: BulkInsert = {
  table: "history",
  shared: PROJECTION_KEY,
  columns: { subject: "int", track: "int", ...ORDER, policy: "int", slot: "int", name: "text" },
};

const SAMPLES: BulkInsert = {
  table: "samples",
  shared: PROJECTION_KEY,
  columns: { subject: "int", series: "int", ...ORDER, policy: "int", value: "float" },
};

const EVIDENCE: BulkInsert = {
  table: "evidence",
  shared: PROJECTION_KEY,
  columns: { ref_key: "int", resolvable: "int", at: "int", pos: "int" },
  // One fact may cite a ref twice.
  onConflict: "ON CONFLICT DO NOTHING",
};

/** Gathers the rows of many facts, one claim a key, and writes each table in one statement with no read before it. */
export class ProjectionWriter {
  private claims = new Map<string, NewClaim>();
  private history: Value[][] = [];
  private samples: Value[][] = [];
  private evidence: Value[][] = [];

  constructor(
    private readonly transaction: Transaction,
    private readonly tenant: Pick<Tenant, "id" | "generation">,
  ) {}

  add(fact: PlacedFact): FactRows {
    const rows = foldFact(fact);
    const { subject, policy, at, seq, pos } = fact;
    const { history, sample } = rows;
    for (const claim of rows.claims) this.offer(claim);
    if (history) this.history.push([subject, history.track, at, seq, pos, policy, history.slot, history.name]);
    if (sample) this.samples.push([subject, sample.series.key, at, seq, pos, policy, sample.value]);
    for (const { key, resolvable } of rows.evidence) this.evidence.push([key, resolvable, at, pos]);
    return rows;
  }

  offer(claim: NewClaim): void {
    const key = `${claim.subject} ${claim.slot} ${claim.item} ${claim.policy} ${claim.name}`;
    const held = this.claims.get(key);
    if (!held || newestFirst(claim, held) < 0) this.claims.set(key, claim);
  }

  insert(into: BulkInsert, rows: readonly Value[][]): void {
    this.transaction.insert(into, [this.tenant.id, this.tenant.generation], rows);
  }

  flush(): void {
    const claims = Array.from(this.claims.values(), (c) => [
      c.subject,
      c.slot,
      c.name,
      c.item,
      c.policy,
      c.at,
      c.seq,
      c.pos,
      c.sortKey,
      c.value,
    ]);
    this.insert(CLAIMS, claims);
    this.insert(HISTORY, this.history.splice(0));
    this.insert(SAMPLES, this.samples.splice(0));
    this.insert(EVIDENCE, this.evidence.splice(0));
    this.claims.clear();
  }
}
