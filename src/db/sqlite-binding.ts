import { createRequire } from "node:module";
import type BetterSqlite3 from "better-sqlite3";
import { messageOf } from "../protocol/errors.js";

/** better-sqlite3 13 ships binaries but crashes Node 20; 12 runs there but needs its install script. */
export function loadSqlite(): typeof BetterSqlite3 {
  const name = Number(process.versions.napi) >= 10 ? "better-sqlite3-13" : "better-sqlite3";
  try {
    const Sqlite: typeof BetterSqlite3 = createRequire(import.meta.url)(name);
    // The native part loads with the first connection.
    new Sqlite(":memory:").close();
    return Sqlite;
  } catch (error) {
    throw new Error(
      `Cannot load the SQLite driver ${name} (${messageOf(error).split("\n")[0]}). Install again with optional ` +
        "dependencies and install scripts allowed, use Node 22 or later, or set SENSUS_DATABASE_URL to use PostgreSQL.",
    );
  }
}

/** Shared with the benchmark's floor, so that both pay the same for durability. */
export const WRITER_PRAGMAS: readonly string[] = [
  "journal_mode = WAL",
  "synchronous = FULL",
  "cache_size = -49152",
  // Pages that many commits touch are copied to the main file once.
  "wal_autocheckpoint = 16384",
  "journal_size_limit = 134217728",
];
