import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type BetterSqlite3 from "better-sqlite3";
import { CHECKPOINT_PAGES, sqliteModule } from "./sqlite-binding.js";

const READER_WAIT_MS = 100;

const THREAD = `
  const { parentPort, workerData: { module, path, timeout } } = require("node:worker_threads");
  const handle = new (require(module))(path, { timeout, fileMustExist: true });
  handle.pragma("synchronous = FULL");
  parentPort.on("message", () => parentPort.postMessage(handle.pragma("wal_checkpoint(RESTART)")));`;

/**
 * Copies the write-ahead log into the file on a second thread. Left to SQLite, this happens inside a commit, and stops
 * the server's reads for as long. Nothing rests on it: what is in the log is on disk already.
 */
export class Checkpoints {
  private thread: Worker | undefined;
  private pagesLeftOver = 0;
  private readonly measure: BetterSqlite3.Statement<[], { log: number }>;

  constructor(private readonly writer: BetterSqlite3.Database) {
    // Far enough out that SQLite steps in only if the thread keeps failing.
    writer.pragma(`wal_autocheckpoint = ${4 * CHECKPOINT_PAGES}`);
    this.measure = writer.prepare("PRAGMA wal_checkpoint(NOOP)");
  }

  /** Await it before each write, since the log only starts afresh once all of it is copied. */
  async keepUp(): Promise<void> {
    const pages = this.measure.get()?.log ?? 0;
    if (pages < this.pagesLeftOver) this.pagesLeftOver = 0;
    if (pages < this.pagesLeftOver + CHECKPOINT_PAGES) return;
    // A long reader may be in the way, and must not cost every write the wait.
    this.pagesLeftOver = pages;
    const workerData = { module: sqliteModule(), path: this.writer.name, timeout: READER_WAIT_MS };
    const thread = this.thread ?? new Worker(THREAD, { eval: true, workerData, execArgv: [] });
    this.thread = thread;
    thread.ref();
    thread.postMessage("copy");
    // On a full or failing disk the thread ends, the log keeps every page, and a later write starts another.
    await once(thread, "message").catch(() => {
      this.thread = undefined;
    });
    thread.unref();
  }

  async stop(): Promise<void> {
    await this.thread?.terminate();
  }
}
