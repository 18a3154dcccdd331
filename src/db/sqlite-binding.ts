import { createRequire } from "node:module";
import type BetterSqlite3 from "better-sqlite3";
import { messageOf } from "../util/errors.js";

/** better-sqlite3 13 ships binaries but crashes Node 20; 12 runs there but needs its install script. */
const DRIVER = Number(process.versions.napi) >= 10 ? "better-sqlite3-13" : "better-sqlite3";

const require = createRequire(import.meta.url);

export function sqliteModule(): string {
  return require.resolve(DRIVER);
}

export function loadSqlite(): typeof BetterSqlite3 {
  try {
    const Sqlite: typeof BetterSqlite3 = require(sqliteModule());
    // The native part loads with the first connection.
    new Sqlite(":memory:").close();
    return Sqlite;
  } catch (error) {
    throw new Error(
      `Cannot load the SQLite driver ${DRIVER} (${messageOf(error).split("\n")[0]}). Install again with optional ` +
        "dependencies and install scripts allowed, use Node 22 or later, or set SENSUS_DATABASE_URL to use PostgreSQL.",
    );
  }
}

/** Large, so that pages which many commits touch are copied to the main file once. */
export const CHECKPOINT_PAGES = 16_384;

/** Shared with the benchmark's floor, so that both pay the same for durability. */
export const WRITER_PRAGMAS: readonly string[] = [
  "journal_mode = WAL",
  "synchronous = FULL",
  "cache_size = -16384",
  `wal_autocheckpoint = ${CHECKPOINT_PAGES}`,
  "journal_size_limit = 134217728",
];
