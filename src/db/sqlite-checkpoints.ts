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
 * Copies the write-ahead log into the main file on a second thread. SQLite would do it inside a commit, on the server's
 * thread, and so stop all reads meanwhile. Durability does not depend on this, since the write-ahead log is already on
 * disk.
 */
export class Checkpoints {
  private thread: Worker | undefined;
  private pagesLeftOver = 0;
  private readonly measure: BetterSqlite3.Statement<[], { log: number }>;

  constructor(private readonly writer: BetterSqlite3.Database) {
    // SQLite's own threshold is set so high that it steps in only if the thread keeps failing.
    writer.pragma(`wal_autocheckpoint = ${4 * CHECKPOINT_PAGES}`);
    this.measure = writer.prepare("PRAGMA wal_checkpoint(NOOP)");
  }

  /**
   * Copies the write-ahead log if it has grown long. Await this before each write, since the log starts afresh only
   * once all of it is copied.
   */
  async keepUp(): Promise<void> {
    const pages = this.measure.get()?.log ?? 0;
    if (pages < this.pagesLeftOver) this.pagesLeftOver = 0;
    if (pages < this.pagesLeftOver + CHECKPOINT_PAGES) return;
    // A long read can block the copy. Noting the size here puts off the next try, so that not every write waits for
    // that reader.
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
