import { existsSync, statfsSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import type BetterSqlite3 from "better-sqlite3";
import { SensusError } from "../protocol/errors.js";
import { hasCode } from "../util/errors.js";
import { classify, whenUnlocked } from "./sqlite-connection.js";

const MB = 1_000_000;

/** SQLite looks for its temporary directory in this order, which is not Node's. */
function temporaryDirectory(): string {
  const { SQLITE_TMPDIR, TMPDIR } = process.env;
  return [SQLITE_TMPDIR, TMPDIR, "/var/tmp"].find((path) => path && existsSync(path)) ?? tmpdir();
}

function requireFree(path: string, bytes: number, where: string): void {
  const { bavail, bsize } = statfsSync(path);
  if (bavail * bsize >= bytes) return;
  throw new SensusError(
    "TEMPORARILY_UNAVAILABLE",
    `Erasing rewrites the database's file, which needs ${Math.ceil(bytes / MB)} MB free ${where}, and there is ` +
      `${Math.floor((bavail * bsize) / MB)} MB. Make room, and erase again.`,
  );
}

/** `VACUUM` writes the pages in use twice: to a temporary file, and from there to the write-ahead log. */
export function requireRoomToScrub(handle: BetterSqlite3.Database): void {
  if (handle.memory) return;
  const read = (pragma: string): number => handle.pragma(pragma, { simple: true }) as number;
  // The margin is for the log's own headers and index, and for the erasure's commit.
  const copy = (read("page_count") - read("freelist_count")) * read("page_size") * 1.05 + MB;
  const temporary = temporaryDirectory();
  const isOneDisk = statSync(temporary).dev === statSync(handle.name).dev;
  requireFree(handle.name, isOneDisk ? 2 * copy : copy, "on its disk");
  requireFree(temporary, copy, "in the temporary directory (SQLITE_TMPDIR)");
}

/** Deleted bytes linger in free pages, in the slack of live ones and in the write-ahead log, so all are rewritten. */
export async function scrub(handle: BetterSqlite3.Database, waitMs: number): Promise<boolean> {
  const emptyLog = (): void => {
    const isBusy = handle.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    if (isBusy) throw Object.assign(new Error("A reader holds the write-ahead log"), { code: "SQLITE_BUSY" });
  };
  try {
    // The log is also emptied before VACUUM, so that a long read is found before the file is rewritten in vain.
    for (const step of [emptyLog, () => requireRoomToScrub(handle), () => handle.exec("VACUUM"), emptyLog])
      await whenUnlocked(step, waitMs);
    return true;
  } catch (error) {
    if (hasCode(error, /^SQLITE_BUSY/)) return false;
    // A rewrite that failed has left its pages in the log, where they would keep the disk full.
    await whenUnlocked(emptyLog, waitMs).catch(() => {});
    throw classify(error);
  }
}
