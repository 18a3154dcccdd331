import { DEFAULT_READER, type Reader } from "../access/policy.js";
import { quote, SensusError } from "../protocol/errors.js";
import { DEFAULT_TENANT } from "../protocol/observation.js";

export const ROLES = ["read", "write", "triage", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** Who is calling. It comes from a credential or the environment, never from a request's arguments. */
export interface Caller {
  tenant: string;
  reader: Reader;
  roles: readonly Role[];
}

/** A caller with every role, as the shared key and the commands are. What it may read is still up to `reader`. */
export function operator(tenant: string = DEFAULT_TENANT, reader: Reader = DEFAULT_READER): Caller {
  return { tenant, reader, roles: ROLES };
}

export function requireRole(caller: Caller, role: Role): void {
  if (!caller.roles.includes(role))
    throw new SensusError("PERMISSION_DENIED", `This needs a credential with the ${role} role.`);
}

export function requireTenant(caller: Caller, tenant: string): void {
  if (tenant === caller.tenant) return;
  throw new SensusError(
    "PERMISSION_DENIED",
    `tenant_id is ${quote(tenant)}, but the caller's tenant is ${quote(caller.tenant)}. Change it, or set SENSUS_TENANT_ID where Sensus runs.`,
  );
}
