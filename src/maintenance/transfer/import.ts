import { randomUUID } from "node:crypto";
import { EVERYTHING } from "../../access/view.js";
import { watchSource } from "../../commands/sources.js";
import { keepAlive } from "../../commands/syncs/members.js";
import { openSyncIds } from "../../commands/syncs/read.js";
import type { Transaction } from "../../db/driver.js";
import { ROW_LOCK, raw, sql } from "../../db/sql.js";
import { lockTenant, type Tenant } from "../../db/tenants.js";
import { DELIVERIES } from "../../projections/read/sources.js";
import { PROJECTIONS } from "../../projections/write/tables.js";
import { SensusError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { FileRecord } from "../../protocol/records.js";
import { parseShape } from "../../protocol/schema.js";
import { schedule } from "../../store/scheduler.js";
import type { Store } from "../../store/store.js";
import { messageOf, quote, required } from "../../util/errors.js";
import { isObject, NOT_UTF8 } from "../../util/json.js";
import type { OnProgress } from "../rebuild.js";
import { Checksum, EXPORT_FORMAT, headerSchema, PENDING, pendingSchema } from "./format.js";
import { type Restorable, toRestorable } from "./restore.js";

const TENANT_TABLES = [
  "log",
  "subjects",
  "policies",
  "gated",
  "due",
  "notifications",
  ...[...PENDING, ...PROJECTIONS].map(({ table }) => table),
];

/** An error that is about the import as a whole, and so is reported without a line number. */
class Refusal extends SensusError {
  constructor(message: string) {
    super("INVALID_ARGUMENT", `${message} Nothing was imported.`);
  }
}

function takenOver(): Refusal {
  return new Refusal("Another import has taken over from this one.");
}

function requireEmpty({ name, last_pos }: Tenant): void {
  if (last_pos > 0)
    throw new SensusError("CONFLICT", `The tenant ${quote(name)} has a log already. Import into a new database.`);
}

function dropTenant(transaction: Transaction, id: number): void {
  transaction.run(sql`DELETE FROM tenants WHERE id = ${id}`);
  for (const table of TENANT_TABLES) transaction.run(sql`DELETE FROM ${raw(table)} WHERE tenant = ${id}`);
}

async function dropTenants(transaction: Transaction, namePrefix: string): Promise<void> {
  const named = sql`SELECT id FROM tenants WHERE substr(name, 1, ${[...namePrefix].length}) = ${namePrefix} ${ROW_LOCK}`;
  for (const { id } of await transaction.all<{ id: number }>(named)) dropTenant(transaction, id);
}

/** Reads an export line by line into a staging tenant. */
class Loader {
  total = 0;
  isWhole = false;
  private read = 0;
  private size = 0;
  private hasHeader = false;
  private readonly checksum = new Checksum();
  private readonly entries: Restorable[] = [];

  constructor(
    private readonly store: Store,
    private readonly tenant: string,
    private readonly staging: string,
    private readonly onProgress: OnProgress,
  ) {}

  async take(line: unknown): Promise<void> {
    if (this.isWhole) throw new Error("it goes on after its checksum");
    if (this.hasHeader && isObject(line) && "sha256" in line) {
      if (line.sha256 !== this.checksum.end()) throw new Error("it does not match its checksum");
      this.isWhole = true;
      return;
    }
    const { length } = this.checksum.add(line);
    if (!this.hasHeader) this.takeHeader(line);
    else if (this.read < this.total) this.entries.push(toRestorable(line, ++this.read));
    else {
      const { pending, rows } = parseShape(pendingSchema, line, "INVALID_ARGUMENT");
      const table = required(
        PENDING.find(({ table }) => table === pending),
        "a table",
      );
      await this.store.write(this.staging, async (commit) => {
        commit.transaction.insert(table, [commit.tenant.id], rows);
        if (pending === DELIVERIES.table) for (const [source] of rows) await watchSource(commit, String(source));
      });
    }
    this.size += length;
    if (this.entries.length >= LIMITS.replayEntries || this.size > LIMITS.commitBytes || this.read === this.total)
      await this.flush();
  }

  private takeHeader(line: unknown): void {
    const header = headerSchema.safeParse(line).data;
    if (!header) throw new Refusal("This is not a Sensus export. To load observations, use sensus ingest.");
    if (header.sensus_export > EXPORT_FORMAT)
      throw new Refusal(`The export has format ${header.sensus_export}, which needs a newer Sensus.`);
    if (header.tenant_id !== this.tenant)
      throw new Refusal(`The export is of the tenant ${quote(header.tenant_id)}. Set SENSUS_TENANT_ID to that.`);
    this.total = header.entries;
    this.hasHeader = true;
  }

  private async flush(): Promise<void> {
    const entries = this.entries.splice(0);
    this.size = 0;
    await this.store.write(this.staging, async (commit) => {
      if (commit.tenant.last_pos !== this.read - entries.length) throw takenOver();
      await commit.subjects.load(
        commit.view,
        entries.flatMap(({ refs }) => refs),
      );
      for (const entry of entries) await entry.append(commit);
    });
    this.onProgress(this.read, this.total);
  }
}

async function load(loader: Loader, records: AsyncIterable<readonly FileRecord[]>): Promise<void> {
  for await (const chunk of records) {
    for (const record of chunk) {
      try {
        if ("error" in record) throw record.error;
        await loader.take(record.value);
      } catch (error) {
        if (error instanceof Refusal || (error instanceof SensusError && error.retryable)) throw error;
        if (messageOf(error) === NOT_UTF8)
          throw new Refusal(
            "The export is not UTF-8. PowerShell's > writes UTF-16, so give sensus export the file's name instead.",
          );
        const cause = messageOf(error).replace(/\.$/, "");
        throw new Refusal(`The export is cut off or altered, at or before line ${record.line}: ${cause}.`);
      }
    }
  }
  if (!loader.isWhole) throw new Refusal("The export is cut off: it does not end with its checksum.");
}

/**
 * Loads an export into an empty tenant, and gives the number of entries. It is built under another name in ordinary
 * commits and renamed once its checksum holds, so no one sees a part of it.
 */
export async function importLog(
  store: Store,
  tenant: string,
  records: AsyncIterable<readonly FileRecord[]>,
  onProgress: OnProgress = () => {},
): Promise<number> {
  await store.read(tenant, EVERYTHING, async (view) => requireEmpty(view.tenant));
  const prefix = `\u0001import\u0001${tenant}\u0001`;
  const staging = prefix + randomUUID();
  // An import that was killed may have left its staging tenant behind.
  await store.database.write((transaction) => dropTenants(transaction, prefix));
  const loader = new Loader(store, tenant, staging, onProgress);
  try {
    await load(loader, records);
    await store.write(staging, async (commit) => {
      schedule(commit, "rules:");
      for (const id of await openSyncIds(commit.view)) keepAlive(commit, id);
    });
    await store.database.write(async (transaction) => {
      const [empty, staged] = [await lockTenant(transaction, tenant), await lockTenant(transaction, staging)];
      requireEmpty(empty);
      if (staged.last_pos !== loader.total) throw takenOver();
      dropTenant(transaction, empty.id);
      transaction.run(sql`UPDATE tenants SET name = ${tenant} WHERE id = ${staged.id}`);
    });
  } catch (error) {
    await store.database.write((transaction) => dropTenants(transaction, staging));
    throw error;
  }
  return loader.total;
}
