import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type BetterSqlite3 from "better-sqlite3";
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
import { type Dialect, NOTHING, render, type Sql, sql, type Value } from "./sql.js";
import { loadSqlite, WRITER_PRAGMAS } from "./sqlite-binding.js";

const READ_CONNECTIONS = 8;
const CACHED_STATEMENTS = 500;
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
  // A writer has the whole file.
  rowLock: NOTHING,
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

class Connection implements Transaction {
  private readonly statements = new Map<string, BetterSqlite3.Statement>();

  constructor(readonly handle: BetterSqlite3.Database) {}

  async all<Row>(query: Sql): Promise<Row[]> {
    const { text, values } = render(query, DIALECT);
    return this.prepare(text).all(values) as Row[];
  }

  run(statement: Sql): void {
    const { text, values } = render(statement, DIALECT);
    this.prepare(text).run(values);
  }

  insert(into: BulkInsert, shared: readonly number[], rows: readonly (readonly Value[])[]): void {
    if (rows.length === 0) return;
    const placeholders = [...into.shared, ...Object.keys(into.columns)].map(() => "?");
    const statement = this.prepare(insertText(into, `VALUES (${placeholders.join(", ")})`));
    for (const row of rows) statement.run(...shared, ...row);
  }

  script(text: string): void {
    this.handle.exec(text);
  }

  async transact<Result>(begin: string, work: (connection: Connection) => Promise<Result>): Promise<Result> {
    try {
      await whenUnlocked(() => this.prepare(begin).run());
      const result = await work(this);
      this.prepare("COMMIT").run();
      return result;
    } catch (error) {
      if (this.handle.inTransaction) this.handle.exec("ROLLBACK");
      throw hasCode(error, PASSING_FAULTS) ? unavailable(error) : error;
    }
  }

  private prepare(text: string): BetterSqlite3.Statement {
    let statement = this.statements.get(text);
    if (!statement) {
      if (this.statements.size >= CACHED_STATEMENTS) this.statements.clear();
      statement = this.handle.prepare(text);
      this.statements.set(text, statement);
    }
    return statement;
  }
}

/** Waits for another process's write lock without blocking this one, as SQLite's own busy timeout would. */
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
    // First as well, so that a long reader is found before the file is rewritten in vain.
    for (const step of [emptyLog, () => handle.exec("VACUUM"), emptyLog]) await whenUnlocked(step, waitMs);
    return true;
  } catch (error) {
    if (hasCode(error, /^SQLITE_BUSY/)) return false;
    throw hasCode(error, PASSING_FAULTS) ? unavailable(error) : error;
  }
}

export function openSqlite(path: string): Database {
  const Sqlite = loadSqlite();
  const inMemory = path === ":memory:";
  if (!inMemory) {
    mkdirSync(dirname(path), { recursive: true });
    createPrivately(path);
  }
  const writer = new LeasePool(1, () => new Connection(new Sqlite(path, { timeout: 0 })));
  const readers = inMemory
    ? writer
    : new LeasePool(READ_CONNECTIONS, () => new Connection(new Sqlite(path, { timeout: READ_LOCK_WAIT_MS })));
  let configured = false;
  return {
    ddl: DDL,
    read: (work, limitMs) =>
      readers.lease((connection) => connection.transact("BEGIN", () => work(limited(connection, limitMs)))),
    write: (work) =>
      writer.lease(async (connection) => {
        // Not at opening: switching to WAL changes the file, which may turn out not to be ours.
        if (!configured)
          for (const pragma of WRITER_PRAGMAS) await whenUnlocked(() => connection.handle.pragma(pragma));
        configured = true;
        return connection.transact("BEGIN IMMEDIATE", work);
      }),
    scrub: (waitMs) => writer.lease(({ handle }) => scrub(handle, waitMs)),
    async close() {
      for (const connection of new Set([...readers.all, ...writer.all])) connection.handle.close();
    },
  };
}

/** Whoever can read the file reads every fact, so a new one is for its owner alone. */
function createPrivately(path: string): void {
  try {
    // Exclusive, because closing a descriptor of a file in use would drop this process's locks on it.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (!hasCode(error, /^EEXIST$/)) throw error;
  }
}
