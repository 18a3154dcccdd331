import { PolicyCatalog } from "../access/catalog.js";
import type { Rule } from "../protocol/rule.js";

/** What a process remembers of one tenant. All of it is committed, and checked against the tenant's row before use. */
export class TenantCache {
  readonly policies = new PolicyCatalog();
  rules: { version: number; list: readonly Rule[] } | undefined;

  constructor(readonly subjects: Map<string, number>) {}
}
