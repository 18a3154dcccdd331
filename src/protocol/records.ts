import type { RawRecord } from "../util/records.js";
import { splitRecords } from "../util/records.js";
import { SensusError } from "./errors.js";
import { observationTooLarge } from "./fact.js";
import { parseJsonBytes } from "./input.js";
import { LIMITS } from "./limits.js";

/** One item of a file, with the line on which it starts. */
export type FileRecord = { line: number; value: unknown } | { line: number; error: SensusError };

function parseRecord(record: RawRecord): FileRecord {
  const { line } = record;
  if ("fault" in record) {
    return record.fault === "too large"
      ? { line, error: observationTooLarge() }
      : { line, error: new SensusError("INVALID_JSON", "The array has no closing ]. Was the file cut short?") };
  }
  try {
    return { line, value: parseJsonBytes(record.bytes) };
  } catch (error) {
    return { line, error: error as SensusError };
  }
}

/** Streams JSON Lines or a JSON array. Each item is parsed by itself, so a bad one does not affect the others. */
export async function* readRecords(
  input: AsyncIterable<Uint8Array>,
  maxBytes: number = LIMITS.bodyBytes,
): AsyncGenerator<FileRecord[]> {
  for await (const records of splitRecords(input, maxBytes)) yield records.map(parseRecord);
}
