import { open } from "node:fs/promises";
import { messageOf } from "../util/errors.js";

const CHUNK_BYTES = 1024 * 1024;

export interface Input {
  name: string;
  chunks: AsyncIterable<Uint8Array>;
  /** Returns how much has been read, such as " (40%)", or "" if the size is unknown. */
  share(): string;
}

/** Opens a file, or standard input if the path is `-`. */
export async function openInput(path: string): Promise<Input> {
  if (path === "-") return { name: "stdin", chunks: process.stdin, share: () => "" };
  try {
    const file = await open(path);
    const stats = await file.stat();
    if (stats.isDirectory()) throw new Error("it is a directory");
    const stream = file.createReadStream({ highWaterMark: CHUNK_BYTES });
    return {
      name: path,
      chunks: stream,
      share: () => (stats.size > 0 ? ` (${Math.floor((100 * stream.bytesRead) / stats.size)}%)` : ""),
    };
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
}
