import { DEFAULT_READER, type Reader, sourceId } from "../access/policy.js";
import { SensusError } from "../protocol/errors.js";
import { DEFAULT_TENANT, type SourceRef } from "../protocol/observation.js";
import { quote } from "../util/errors.js";

export const ROLES = ["read", "write", "triage", "admin", "monitor"] as const;
export type Role = (typeof ROLES)[number];

/** Who is calling. It comes from a credential or the environment, never from a request's arguments. */
export interface Caller {
  /** This name identifies the caller in logs, the audit trail and rate limits. */
  name: string;
  tenant: string;
  reader: Reader;
  roles: readonly Role[];
  /**
   * The sources that it may write as, each a `system` or `system/instance`. Without the list it may write as any, but
   * only an admin as a connection.
   */
  sources?: readonly string[] | undefined;
}

/**
 * Makes a caller with every role, as used for the shared key and local commands. `reader` still limits what it may
 * read.
 */
export function operator(tenant: string = DEFAULT_TENANT, reader: Reader = DEFAULT_READER, name = "operator"): Caller {
  return { name, tenant, reader, roles: ROLES };
}

export function requireRole(caller: Caller, ...anyOf: Role[]): void {
  if (!anyOf.some((role) => caller.roles.includes(role)))
    throw new SensusError("PERMISSION_DENIED", `This needs a credential with the ${anyOf.join(" or ")} role.`);
}

export function requireTenant(caller: Caller, tenant: string): void {
  if (tenant === caller.tenant) return;
  throw new SensusError(
    "PERMISSION_DENIED",
    `tenant_id is ${quote(tenant)}, but the caller's tenant is ${quote(caller.tenant)}. Change it, or use a credential of that tenant.`,
  );
}

/** Whether the caller has all rights over a source, by naming it or by being an admin that names none. */
export function speaksFor({ sources, roles }: Caller, source: SourceRef): boolean {
  return sources ? sources.includes(source.system) || sources.includes(sourceId(source)) : roles.includes("admin");
}

/** Refuses an action, such as "act as a connection", unless the caller speaks for the source. */
export function refusalUnlessNamed(caller: Caller, source: SourceRef, action: string): SensusError | undefined {
  if (speaksFor(caller, source)) return undefined;
  return new SensusError(
    "PERMISSION_DENIED",
    `This credential may not ${action}. That needs the admin role, or a key whose --sources name the source.`,
  );
}

export function sourceRefusal(caller: Caller, source: SourceRef): SensusError | undefined {
  const { sources } = caller;
  if (!sources || speaksFor(caller, source)) return undefined;
  return new SensusError("PERMISSION_DENIED", `This credential may only write as, and correct, ${sources.join(", ")}.`);
}

export function requireSource(caller: Caller, source: SourceRef): void {
  const refusal = sourceRefusal(caller, source);
  if (refusal) throw refusal;
}
