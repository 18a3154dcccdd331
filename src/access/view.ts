import type { Snapshot } from "../db/driver.js";
import { exists, raw, type Sql, sql } from "../db/sql.js";
import type { Tenant } from "../db/tenants.js";
import type { Pack } from "../protocol/pack.js";
import type { StoredSettings } from "../protocol/settings.js";
import { required } from "../util/errors.js";
import type { Mask } from "./catalog.js";
import type { Policy } from "./policy.js";
import type { ReadSettings } from "./read-settings.js";

const HIDDEN = Buffer.from([0]);

/** The runtime's own sight, for work that is done once for all readers. */
export const EVERYTHING = Symbol("everything");

export interface Policies {
  at(id: number): Policy | undefined;
}

/** One tenant in one snapshot, as one reader sees it. Every read goes through one. */
export class View {
  constructor(
    private readonly snapshot: Snapshot,
    readonly tenant: Tenant,
    private readonly policies: Policies,
    readonly readSettings: ReadSettings,
    private readonly mask: Mask | typeof EVERYTHING,
  ) {}

  get pack(): Pack {
    return this.readSettings.pack;
  }

  get settings(): StoredSettings {
    return this.readSettings.settings;
  }

  /** The same sight for a writer that gathers rows in memory. `flush` sends them before each read, so none is missed. */
  flushingWith(flush: () => void): View {
    const all = <Row>(query: Sql): Promise<Row[]> => {
      flush();
      return this.all(query);
    };
    return new View({ all }, this.tenant, this.policies, this.readSettings, this.mask);
  }

  /** The same sight of another generation of projections, which may be in another database. */
  ofGeneration(generation: number, snapshot: Snapshot = this.snapshot): View {
    return new View(snapshot, { ...this.tenant, generation }, this.policies, this.readSettings, this.mask);
  }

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

  /** For a column of policy ids. A policy beyond the mask's end is hidden. */
  allows(column: string): Sql {
    if (this.mask === EVERYTHING) return raw("TRUE");
    const { bytes, hidesNothing } = this.mask;
    // "+ 0" keeps the planners from taking it for a range of an index.
    return hidesNothing
      ? sql`${raw(column)} + 0 <= ${bytes.length}`
      : sql`substr(${bytes}, ${raw(column)}, 1) > ${HIDDEN}`;
  }

  get hidesNothing(): boolean {
    return this.mask === EVERYTHING || (this.mask.hidesNothing && this.mask.bytes.length >= this.tenant.policy_count);
  }

  /** For a row with `policy` and `subject`. */
  readable(alias: string): Sql {
    const byPolicy = this.allows(`${alias}.policy`);
    if (this.mask === EVERYTHING || !this.mask.hidesSubjects) return byPolicy;
    const pair = raw(`q.subject = ${alias}.subject AND q.policy = ${alias}.policy`);
    return sql`${byPolicy} AND NOT ${exists("gated", "q", sql`${this.own("q")} AND ${pair} AND NOT (${this.allows("q.gated_policy")})`)}`;
  }

  /** The live rows of a projection that this reader may see. */
  sees(alias: string): Sql {
    return sql`${this.live(alias)} AND ${this.readable(alias)}`;
  }
}
