import { SensusError } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import type { Database } from "./driver.js";
import { migrate } from "./migrate.js";

export type DatabaseOptions = { path: string } | { url: string; poolSize?: number };

export const DEFAULT_POOL_SIZE = 10;

/** Names a database without its password. */
export function describeDatabase(options: DatabaseOptions): string {
  if ("path" in options) return options.path;
  const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
  return url ? `${url.protocol}//${url.host}${url.pathname}` : "PostgreSQL";
}

async function connect(options: DatabaseOptions): Promise<Database> {
  // The drivers are imported on demand, so that a command does not pay to load the one that it does not use.
  if ("path" in options) return (await import("./sqlite.js")).openSqlite(options.path);
  return (await import("./postgres.js")).openPostgres(options.url, options.poolSize ?? DEFAULT_POOL_SIZE);
}

export async function openDatabase(options: DatabaseOptions): Promise<Database> {
  let database: Database | undefined;
  try {
    database = await connect(options);
    await migrate(database);
    return database;
  } catch (error) {
    await database?.close();
    const cause = error instanceof SensusError ? (error.cause ?? error) : error;
    throw new Error(`Cannot open the database ${describeDatabase(options)}: ${messageOf(cause)}`, { cause });
  }
}
