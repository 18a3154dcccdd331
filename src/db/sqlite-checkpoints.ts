import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { CHECKPOINT_PAGES, sqliteModule } from "./sqlite-binding.js";
import type { SqliteConnection } from "./sqlite-connection.js";

const READER_WAIT_MS = 100;

/** SQLite's own threshold is set so high that it steps in only if the thread keeps failing. */
export const BACKSTOP_PRAGMA = `wal_autocheckpoint = ${4 * CHECKPOINT_PAGES}`;

const THREAD = `
  const { parentPort, workerData: { module, path, timeout } } = require("node:worker_threads");
  const handle = new (require(module))(path, { timeout, fileMustExist: true });
  handle.pragma("synchronous = FULL");
  parentPort.on("message", (mode) => parentPort.postMessage(handle.pragma("wal_checkpoint(" + mode + ")")));`;

/** Counts the pages in the write-ahead log, and those of them that the main file has too. */
function measure(writer: SqliteConnection): { log: number; checkpointed: number } {
  return writer.prepare("PRAGMA wal_checkpoint(NOOP)").get() as { log: number; checkpointed: number };
}

/**
 * Copies the write-ahead log into the main file on a second thread. SQLite would do it inside a commit, on the server's
 * thread, and so stop all reads meanwhile. Durability does not depend on this, since the write-ahead log is already on
 * disk.
 */
export class Checkpoints {
  private thread: Worker | undefined;
  private pagesLeftOver = 0;
  private pagesAtLastCheck = 0;

  constructor(private readonly path: string) {}

  /**
   * Copies the write-ahead log if it has grown long. Await this before each write, since the log starts afresh only
   * once all of it is copied.
   */
  async keepUp(writer: SqliteConnection): Promise<void> {
    const pages = measure(writer).log;
    if (pages < this.pagesLeftOver) this.pagesLeftOver = 0;
    if (pages < this.pagesLeftOver + CHECKPOINT_PAGES) return;
    // A long read can block the copy. Noting the size here puts off the next try, so that not every write waits for
    // that reader.
    this.pagesLeftOver = pages;
    await this.copy("RESTART");
  }

  /**
   * Copies the write-ahead log if no process has added to it since the last call. People back up by copying the main
   * file alone, which would otherwise lack the newest facts for as long as the log stays short.
   */
  async copyIfIdle(writer: SqliteConnection): Promise<void> {
    const { log, checkpointed } = measure(writer);
    const isIdle = log === this.pagesAtLastCheck;
    this.pagesAtLastCheck = log;
    if (isIdle && checkpointed < log) await this.copy("PASSIVE");
  }

  private async copy(mode: "RESTART" | "PASSIVE"): Promise<void> {
    const workerData = { module: sqliteModule(), path: this.path, timeout: READER_WAIT_MS };
    const thread = this.thread ?? new Worker(THREAD, { eval: true, workerData, execArgv: [] });
    this.thread = thread;
    thread.ref();
    thread.postMessage(mode);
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
