import { createRequire } from "node:module";
import type BetterSqlite3 from "better-sqlite3";
import { messageOf } from "../util/errors.js";

/**
 * Two versions are installed, because better-sqlite3 13 ships binaries but crashes Node 20, while 12 runs there but
 * needs its install script.
 */
const DRIVER = Number(process.versions.napi) >= 10 ? "better-sqlite3-13" : "better-sqlite3";

const require = createRequire(import.meta.url);

export function sqliteModule(): string {
  return require.resolve(DRIVER);
}

export function loadSqlite(): typeof BetterSqlite3 {
  const { SQLITE_USE_URI } = process.env;
  // The driver reads this once, as it loads. Only a `file:` URI can open a database on a read-only disk.
  process.env.SQLITE_USE_URI = "1";
  try {
    const Sqlite: typeof BetterSqlite3 = require(sqliteModule());
    // The native part loads only with the first connection, so open one to find out whether it works.
    new Sqlite(":memory:").close();
    return Sqlite;
  } catch (error) {
    throw new Error(
      `Cannot load the SQLite driver ${DRIVER} (${messageOf(error).split("\n")[0]}). Install again with optional ` +
        "dependencies and install scripts allowed, use Node 22 or later, or set SENSUS_DATABASE_URL to use PostgreSQL.",
    );
  } finally {
    if (SQLITE_USE_URI === undefined) delete process.env.SQLITE_USE_URI;
    else process.env.SQLITE_USE_URI = SQLITE_USE_URI;
  }
}

/**
 * The write-ahead log is copied into the main file at this size. It is large so that a page which many commits touch is
 * copied once.
 */
export const CHECKPOINT_PAGES = 16_384;

/** The benchmark's baseline of bare inserts uses these too, so that both pay the same for durability. */
export const WRITER_PRAGMAS: readonly string[] = [
  "journal_mode = WAL",
  "synchronous = FULL",
  "cache_size = -16384",
  `wal_autocheckpoint = ${CHECKPOINT_PAGES}`,
  "journal_size_limit = 134217728",
];
