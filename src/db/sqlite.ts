import { closeSync, existsSync, mkdirSync, openSync, realpathSync, type Stats, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { SensusError } from "../protocol/errors.js";
import { hasCode } from "../util/errors.js";
import { type Database, type Ddl, limited, readOnly } from "./driver.js";
import { LeasePool } from "./lease-pool.js";
import type { Sql } from "./sql.js";
import { loadSqlite, WRITER_PRAGMAS } from "./sqlite-binding.js";
import { BACKSTOP_PRAGMA, Checkpoints } from "./sqlite-checkpoints.js";
import { SqliteConnection, whenUnlocked } from "./sqlite-connection.js";
import { requireRoomToScrub, scrub } from "./sqlite-scrub.js";

const READ_CONNECTIONS = 8;
const READ_LOCK_WAIT_MS = 5000;
const IDLE_CHECK_MS = 2000;

const DDL: Ddl = {
  int: "INTEGER",
  bigint: "INTEGER",
  float: "REAL",
  text: "TEXT",
  serialKey: "INTEGER PRIMARY KEY AUTOINCREMENT",
  clustered: "WITHOUT ROWID",
  listTables: "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence'",
  migrationLock: "SELECT 1",
  index: ({ name, table, key, where, unique }) => `
    CREATE ${unique ? "UNIQUE" : ""} INDEX ${name}_index ON ${table} (tenant, ${key}) ${where ? `WHERE ${where}` : ""};
    CREATE VIEW ${name} AS SELECT * FROM ${table} INDEXED BY ${name}_index ${where ? `WHERE ${where}` : ""};`,
};

export function openSqlite(given: string): Database {
  const Sqlite = loadSqlite();
  const inMemory = given === ":memory:";
  // The path is resolved now, because connections open later, when the working directory may have changed.
  const path = inMemory ? given : resolve(given);
  if (!inMemory && !existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true });
    createPrivately(path);
  }
  const writer = new LeasePool(
    1,
    () => new SqliteConnection(new Sqlite(path, { timeout: 0, fileMustExist: !inMemory })),
  );
  const readers = inMemory
    ? writer
    : new LeasePool(READ_CONNECTIONS, () => {
        const handle = new Sqlite(path, { timeout: READ_LOCK_WAIT_MS, fileMustExist: true });
        try {
          // A reader's page cache is small, because every write invalidates it.
          handle.pragma("cache_size = -6144");
        } catch (error) {
          handle.close();
          throw error;
        }
        return new SqliteConnection(handle);
      });
  const checkpoints = new Checkpoints(path);
  let idleCopy: Promise<void> | undefined;
  const idleCheck = setInterval(() => {
    // A copy that fails loses nothing, and the next check tries again.
    idleCopy ??= writer
      .lease((connection) => checkpoints.copyIfIdle(connection))
      .catch(() => {})
      .finally(() => {
        idleCopy = undefined;
      });
  }, IDLE_CHECK_MS).unref();
  let hasWritten = false;
  return {
    ddl: DDL,
    read: (work, limitMs) =>
      readers.lease((connection) => connection.transact("BEGIN", (steps) => work(limited(steps, limitMs)))),
    write: (work) =>
      writer.lease(async (connection) => {
        // The pragmas wait for the first write, because switching to WAL changes the file, and it may turn out not to
        // be a Sensus database.
        if (!hasWritten) {
          for (const pragma of [...WRITER_PRAGMAS, BACKSTOP_PRAGMA])
            await whenUnlocked(() => connection.handle.pragma(pragma));
          hasWritten = true;
        }
        await checkpoints.keepUp(connection);
        return connection.transact("BEGIN IMMEDIATE", work);
      }),
    requireRoomToScrub: () => readers.lease(async ({ handle }) => requireRoomToScrub(handle)),
    scrub: (waitMs) => writer.lease(({ handle }) => scrub(handle, waitMs)),
    async close() {
      clearInterval(idleCheck);
      await idleCopy;
      await checkpoints.stop();
      for (const connection of new Set([...readers.all, ...writer.all])) connection.handle.close();
    },
  };
}

/**
 * Opens a file on a read-only or full disk. Even a reader usually writes two files beside it, the write-ahead log and
 * that log's index, so SQLite has to be told how to do without whichever is missing. It then cannot lock writers out,
 * so a read fails if the files have changed.
 */
export function openUnwritableSqlite(given: string): Database {
  const path = realpathSync(given);
  const stat = (suffix: string): Stats | undefined => statSync(path + suffix, { throwIfNoEntry: false });
  const stamp = (): string => [stat(""), stat("-wal")].map((file) => (file?.size ? file.mtimeMs : 0)).join();
  const opened = stamp();
  const way = !stat("-wal")?.size ? "immutable=1" : stat("-shm") ? "readonly_shm=1" : "vfs=unix-none";
  const handle = new (loadSqlite())(`${pathToFileURL(path)}?${way}`, { readonly: true });
  // In this mode SQLite keeps the log's index in memory.
  if (way === "vfs=unix-none") handle.pragma("locking_mode = EXCLUSIVE");
  const reader = new LeasePool(1, () => new SqliteConnection(handle));
  const requireUnchanged = (): void => {
    if (stamp() !== opened)
      throw new SensusError("TEMPORARILY_UNAVAILABLE", "The database was changed while it was being read. Try again.");
  };
  return readOnly({
    ddl: DDL,
    read: (work, limitMs) =>
      reader.lease((connection) =>
        connection.transact("BEGIN", (steps) =>
          work(limited({ all: <Row>(query: Sql) => steps.all<Row>(query).finally(requireUnchanged) }, limitMs)),
        ),
      ),
    close: async () => void handle.close(),
  });
}

/** Whoever can read the file reads every fact, so a new one is for its owner alone. */
function createPrivately(path: string): void {
  try {
    // The `x` flag leaves an existing file unopened, because closing any descriptor of a file drops this process's
    // locks on it.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (!hasCode(error, /^EEXIST$/)) throw error;
  }
}
