import type { Intent } from "../db/open.js";
import type { Caller } from "../identity/caller.js";
import { type KeyInput, readKeys, statusOf } from "../identity/keys.js";
import { readEnvironment } from "../runtime/environment.js";
import type { Runtime } from "../runtime/runtime.js";
import { readInstant } from "../tools/arguments.js";
import { inert } from "../util/text.js";
import { renderTable } from "./layout.js";
import { withRuntime } from "./local.js";
import { printJson, warn } from "./terminal.js";

export type KeyOptions = Partial<Omit<KeyInput, "name">> & { json?: boolean };

/** Whoever runs a command has the whole database, and so acts for any tenant unless SENSUS_TENANT_ID is set. */
function asAdminOf<Result>(
  tenant: string | undefined,
  intent: Intent,
  work: (runtime: Runtime, caller: Caller, only: string | undefined) => Promise<Result>,
): Promise<Result> {
  const { onlyTenant } = readEnvironment(process.env);
  if (tenant !== undefined && onlyTenant !== undefined && tenant !== onlyTenant)
    throw new Error(`--tenant is ${tenant}, but SENSUS_TENANT_ID allows only ${onlyTenant}.`);
  return withRuntime(
    (runtime, caller) => work(runtime, { ...caller, tenant: tenant ?? caller.tenant }, tenant ?? onlyTenant),
    { intent, settles: false },
  );
}

export async function createKey(name: string, { json, tenant, ...grant }: KeyOptions): Promise<void> {
  const { secret, ...key } = await asAdminOf(tenant, "create", (runtime, caller) =>
    runtime.createKey(caller, { name, ...grant }),
  );
  if (json) return printJson({ ...key, key: secret });
  warn(`Made ${key.id} for the tenant ${key.tenant}, with ${key.roles.join(", ")}. The key is shown only now:`);
  process.stdout.write(`${secret}\n`);
}

export async function listKeys({ json, tenant }: KeyOptions): Promise<void> {
  const keys = await asAdminOf(tenant, "read", async ({ database, clock }, _caller, only) =>
    (await database.read((snapshot) => readKeys(snapshot, only))).map((key) => ({
      ...key,
      status: statusOf(key, clock()),
    })),
  );
  if (json) return printJson({ keys });
  const rows = keys.map(({ id, name, status, tenant, roles, sources, principals, clearance, expires_at }) => ({
    id,
    name,
    status,
    tenant,
    roles,
    sources,
    principals,
    clearance,
    expires_at,
  }));
  process.stdout.write(rows.length > 0 ? renderTable(rows) : "There are no keys. Make one with sensus keys create.\n");
}

export async function revokeKey(id: string): Promise<void> {
  const { name } = await asAdminOf(undefined, "write", async (runtime, caller, only) => {
    const key = (await runtime.database.read((snapshot) => readKeys(snapshot, only))).find((one) => one.id === id);
    return runtime.revokeKey({ ...caller, tenant: key?.tenant ?? caller.tenant }, id);
  });
  process.stdout.write(`${inert(`Revoked ${id} (${name}).`)}\n`);
}

export async function showAudit({ tenant, since }: { tenant?: string; since: string }): Promise<void> {
  for (const line of await asAdminOf(tenant, "read", (runtime, caller) =>
    runtime.auditTrail(caller, readInstant("--since", since, runtime.clock())),
  ))
    printJson(line);
}
