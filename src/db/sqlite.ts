import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type BetterSqlite3 from "better-sqlite3";
import { boundedCache } from "../util/cache.js";
import { remembered } from "../util/collections.js";
import {
  type BulkInsert,
  type Database,
  type Ddl,
  insertText,
  limited,
  type Transaction,
  unavailable,
} from "./driver.js";
import { LeasePool } from "./lease-pool.js";
import { pacer } from "./pacing.js";
import { type Dialect, NOTHING, render, type Sql, sql, type Value } from "./sql.js";
import { loadSqlite, WRITER_PRAGMAS } from "./sqlite-binding.js";
import { Checkpoints } from "./sqlite-checkpoints.js";

const READ_CONNECTIONS = 8;
const CACHED_STATEMENTS = 500;
const ROWS_PER_STEP = 250;
const LOCK_WAIT_MS = 30_000;
const READ_LOCK_WAIT_MS = 5000;

const PASSING_FAULTS = /^SQLITE_(BUSY|FULL|IOERR)/;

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

const DIALECT: Dialect = {
  placeholder: () => "?",
  // No row lock is needed, because a SQLite writer locks the whole file.
  rowLock: NOTHING,
  folded: (text) => text,
  oneOf: (list) => sql`IN ${list}`,
  table: (name, alias) =>
    name.includes("_by_") ? `${name} ${alias}` : `${name} ${alias} INDEXED BY sqlite_autoindex_${name}_1`,
  lookUp: (table, _alias, condition) => sql`CROSS JOIN ${table} ON ${condition}`,
  rows({ columns, rows }, bind) {
    const names = Object.keys(columns);
    if (names.length === 1)
      return `(SELECT value AS ${names[0]} FROM json_each(${bind(JSON.stringify(rows.map((row) => row[0])))}))`;
    const selected = names.map((name, index) => `value ->> ${index} AS ${name}`);
    return `(SELECT ${selected.join(", ")} FROM json_each(${bind(JSON.stringify(rows))}))`;
  },
};

function hasCode(error: unknown, pattern: RegExp): boolean {
  return error instanceof Error && "code" in error && pattern.test(String(error.code));
}

class Connection {
  private readonly statements = boundedCache<string, BetterSqlite3.Statement>(CACHED_STATEMENTS);

  constructor(readonly handle: BetterSqlite3.Database) {}

  async transact<Result>(begin: string, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const steps = new Steps(this);
    try {
      await whenUnlocked(() => this.prepare(begin).run());
      const result = await work(steps);
      await steps.end();
      this.prepare("COMMIT").run();
      return result;
    } catch (error) {
      steps.abandon();
      if (this.handle.inTransaction) this.handle.exec("ROLLBACK");
      throw hasCode(error, PASSING_FAULTS) ? unavailable(error) : error;
    }
  }

  prepare(text: string): BetterSqlite3.Statement {
    return remembered(this.statements, text, () => this.handle.prepare(text));
  }
}

/**
 * Runs one transaction's statements in order. SQLite blocks the thread, so this yields to other requests between
 * statements.
 */
class Steps implements Transaction {
  private last: Promise<unknown> = Promise.resolve();
  private isOver = false;
  private readonly pace = pacer();

  constructor(private readonly connection: Connection) {}

  all<Row>(query: Sql): Promise<Row[]> {
    const { text, values } = render(query, DIALECT);
    return this.add(() => this.connection.prepare(text).all(values) as Row[]);
  }

  run(statement: Sql): void {
    const { text, values } = render(statement, DIALECT);
    void this.add(() => this.connection.prepare(text).run(values));
  }

  insert(into: BulkInsert, shared: readonly number[], rows: readonly (readonly Value[])[]): void {
    if (rows.length === 0) return;
    const placeholders = [...into.shared, ...Object.keys(into.columns)].map(() => "?");
    const text = insertText(into, `VALUES (${placeholders.join(", ")})`);
    for (let start = 0; start < rows.length; start += ROWS_PER_STEP) {
      const some = rows.slice(start, start + ROWS_PER_STEP);
      void this.add(() => {
        const statement = this.connection.prepare(text);
        for (const row of some) statement.run(...shared, ...row);
      });
    }
  }

  script(text: string): void {
    void this.add(() => this.connection.handle.exec(text));
  }

  end(): Promise<void> {
    return this.add(() => this.abandon());
  }

  /** Stops the statements that are still queued, because the connection is about to serve another transaction. */
  abandon(): void {
    this.isOver = true;
  }

  /** Queues a step behind the others. Once one has failed, every later step fails with the same error. */
  private add<Result>(step: () => Result): Promise<Result> {
    const result = this.last.then(this.pace).then(() => {
      if (this.isOver) throw new Error("The transaction has ended");
      return step();
    });
    result.catch(() => {});
    this.last = result;
    return result;
  }
}

/**
 * Retries while another process holds the write lock. SQLite's own busy timeout would block this whole process while it
 * waited.
 */
async function whenUnlocked(attempt: () => unknown, waitMs = LOCK_WAIT_MS): Promise<void> {
  const deadline = Date.now() + waitMs;
  for (;;) {
    try {
      attempt();
      return;
    } catch (error) {
      if (!hasCode(error, /^SQLITE_BUSY/) || Date.now() > deadline) throw error;
      await sleep(1);
    }
  }
}

/** Deleted bytes linger in free pages, in the slack of live ones and in the write-ahead log, so all are rewritten. */
async function scrub(handle: BetterSqlite3.Database, waitMs: number): Promise<boolean> {
  const emptyLog = (): void => {
    const isBusy = handle.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    if (isBusy) throw Object.assign(new Error("A reader holds the write-ahead log"), { code: "SQLITE_BUSY" });
  };
  try {
    // The log is also emptied before VACUUM, so that a long read is found before the file is rewritten in vain.
    for (const step of [emptyLog, () => handle.exec("VACUUM"), emptyLog]) await whenUnlocked(step, waitMs);
    return true;
  } catch (error) {
    if (hasCode(error, /^SQLITE_BUSY/)) return false;
    throw hasCode(error, PASSING_FAULTS) ? unavailable(error) : error;
  }
}

export function openSqlite(given: string): Database {
  const Sqlite = loadSqlite();
  const inMemory = given === ":memory:";
  // The path is resolved now, because connections open later, when the working directory may have changed.
  const path = inMemory ? given : resolve(given);
  if (!inMemory) {
    mkdirSync(dirname(path), { recursive: true });
    createPrivately(path);
  }
  const writer = new LeasePool(1, () => new Connection(new Sqlite(path, { timeout: 0 })));
  const readers = inMemory
    ? writer
    : new LeasePool(READ_CONNECTIONS, () => {
        const handle = new Sqlite(path, { timeout: READ_LOCK_WAIT_MS });
        // A reader's page cache is small, because every write invalidates it.
        handle.pragma("cache_size = -6144");
        return new Connection(handle);
      });
  let checkpoints: Checkpoints | undefined;
  return {
    ddl: DDL,
    read: (work, limitMs) =>
      readers.lease((connection) => connection.transact("BEGIN", (steps) => work(limited(steps, limitMs)))),
    write: (work) =>
      writer.lease(async (connection) => {
        // The pragmas wait for the first write, because switching to WAL changes the file, and it may turn out not to
        // be a Sensus database.
        if (!checkpoints) {
          for (const pragma of WRITER_PRAGMAS) await whenUnlocked(() => connection.handle.pragma(pragma));
          checkpoints = new Checkpoints(connection.handle);
        }
        await checkpoints.keepUp();
        return connection.transact("BEGIN IMMEDIATE", work);
      }),
    scrub: (waitMs) => writer.lease(({ handle }) => scrub(handle, waitMs)),
    async close() {
      await checkpoints?.stop();
      for (const connection of new Set([...readers.all, ...writer.all])) connection.handle.close();
    },
  };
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
