import type BetterSqlite3 from "better-sqlite3";
import { loadSqlite } from "../db/sqlite-binding.js";
import { hasCode, messageOf } from "../util/errors.js";

/**
 * Locks a file, and returns the function that unlocks it, or nothing if another process has it. Node has no file locks,
 * so this takes SQLite's on an empty database. The system drops such a lock when its process ends, however it ends.
 */
export function tryLock(path: string, warn: (message: string) => void): (() => void) | undefined {
  let Sqlite: typeof BetterSqlite3;
  try {
    Sqlite = loadSqlite();
  } catch (error) {
    // The driver is optional, and an agent that is woken twice is better than one that is never woken.
    warn(`sensus: nothing keeps two runs from overlapping. ${messageOf(error)}`);
    return () => {};
  }
  let handle: BetterSqlite3.Database | undefined;
  try {
    handle = new Sqlite(path, { timeout: 0 });
    handle.exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
    return () => void handle?.close();
  } catch (error) {
    handle?.close();
    if (hasCode(error, /^SQLITE_BUSY/)) return undefined;
    throw new Error(`Cannot lock ${path}: ${messageOf(error)}`);
  }
}
