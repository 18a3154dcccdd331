import { createWriteStream, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";

/** Writes to a temporary file and then renames it, so that a failure never destroys the last good copy. */
export async function writeWhole(path: string, chunks: AsyncIterable<string> | Iterable<string>): Promise<void> {
  // A pipe or a device must be written to, not replaced.
  if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) return pipeline(chunks, createWriteStream(path));
  const partial = `${path}.${process.pid}.partial`;
  try {
    await pipeline(chunks, createWriteStream(partial, { mode: 0o600, flush: true }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
