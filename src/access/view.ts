import type { Snapshot } from "../db/driver.js";
import { raw, type Sql, sql } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import { required } from "../protocol/errors.js";
import type { Policy } from "./policy.js";

const HIDDEN = Buffer.from([0]);

/** The runtime's own sight, for work that is done once for all readers. */
export const EVERYTHING = Symbol("everything");

/** One tenant in one snapshot, as one reader sees it. Every read goes through one. */
export class View {
  constructor(
    private readonly snapshot: Snapshot,
    readonly tenant: Tenant,
    private readonly policies: { at(id: number): Policy | undefined },
    private readonly mask: Uint8Array | typeof EVERYTHING,
  ) {}

  all<Row>(query: Sql): Promise<Row[]> {
    return this.snapshot.all<Row>(query);
  }

  async first<Row>(query: Sql): Promise<Row | undefined> {
    return (await this.all<Row>(query))[0];
  }

  policy(id: number): Policy {
    return required(this.policies.at(id), "a policy");
  }

  /** The tenant's rows of a table that is not a projection. */
  own(alias: string): Sql {
    return sql`${raw(alias)}.tenant = ${this.tenant.id}`;
  }

  /** The live rows of a projection, readable or not. */
  live(alias: string): Sql {
    return sql`${this.own(alias)} AND ${raw(alias)}.generation = ${this.tenant.generation}`;
  }

  /** For a row with `policy` and `subject`. A policy beyond the mask's end is hidden. */
  readable(alias: string): Sql {
    if (this.mask === EVERYTHING) return raw("TRUE");
    return sql`substr(${this.mask}, ${raw(alias)}.policy, 1) > ${HIDDEN}`;
  }

  /** The live rows of a projection that this reader may see. */
  sees(alias: string): Sql {
    return sql`${this.live(alias)} AND ${this.readable(alias)}`;
  }
}
