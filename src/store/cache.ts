import { PolicyCatalog } from "../access/catalog.js";
import { Terms } from "../access/read-settings.js";
import { EVERYTHING, View } from "../access/view.js";
import type { Snapshot } from "../db/driver.js";
import type { Tenant } from "../db/tenants.js";
import { readTerms } from "../projections/read/settings.js";
import { withBuiltIns } from "../signals/built-in.js";
import type { Rule } from "../signals/rule.js";
import { readRules } from "../signals/stored-rules.js";
import { remembered } from "../util/collections.js";
import type { Micros } from "../util/time.js";

/** One committed value, kept until the tenant's version moves. */
class Versioned<Value> {
  private held: { version: number; value: Value } | undefined;

  async at(version: number, load: () => Promise<Value>): Promise<Value> {
    if (this.held?.version === version) return this.held.value;
    const value = await load();
    this.held = { version, value };
    return value;
  }
}

/** What a process remembers of one tenant. Call it only with a snapshot that has written nothing that it reads. */
export class TenantCache {
  readonly policies = new PolicyCatalog();
  /** When this process last recorded each source as heard. */
  readonly notedAt = new Map<string, Micros>();
  private readonly terms = new Versioned<Terms>();
  private readonly rules = new Versioned<readonly Rule[]>();

  /** Also brings `policies` up to date. */
  async termsAt(snapshot: Snapshot, tenant: Tenant): Promise<Terms> {
    await this.policies.catchUp(snapshot, tenant);
    return this.terms.at(tenant.version, () =>
      readTerms(new View(snapshot, tenant, this.policies, new Terms(), EVERYTHING)),
    );
  }

  rulesAt(view: View): Promise<readonly Rule[]> {
    return this.rules.at(view.tenant.version, async () => withBuiltIns(await readRules(view)));
  }
}

/** By the tenant's id and not its name, which an import hands from one tenant to another. */
export class Caches {
  readonly subjectIds = new Map<string, number>();
  private readonly tenants = new Map<number, TenantCache>();

  of({ id }: Tenant): TenantCache {
    return remembered(this.tenants, id, () => new TenantCache());
  }
}
