import { isObject, NOT_UTF8 } from "../util/json.js";
import type { RawRecord } from "../util/records.js";
import { splitRecords } from "../util/records.js";
import { SensusError } from "./errors.js";
import { observationTooLarge } from "./fact.js";
import { parseJsonBytes } from "./input.js";
import { LIMITS } from "./limits.js";

/** One item of a file, with the line on which it starts. */
export type FileRecord = { line: number; value: unknown } | { line: number; error: SensusError };

const FAULTS = {
  "too large": observationTooLarge,
  "unclosed array": () => new SensusError("INVALID_JSON", "The array has no closing ]. Was the file cut short?"),
  "not UTF-8": () => new SensusError("INVALID_JSON", NOT_UTF8),
};

/** A record that is the body of a batch request stands for its observations. */
function itemsOf(value: unknown): unknown[] {
  return isObject(value) && !("kind" in value) && Array.isArray(value.observations) ? value.observations : [value];
}

function parseRecord(record: RawRecord, maxValues: number): FileRecord[] {
  const { line } = record;
  if ("fault" in record) return [{ line, error: FAULTS[record.fault]() }];
  try {
    return itemsOf(parseJsonBytes(record.bytes, maxValues)).map((value) => ({ line, value }));
  } catch (error) {
    return [{ line, error: error as SensusError }];
  }
}

/** Streams a file of JSON values. Each item is parsed by itself, so a bad one does not affect the others. */
export async function* readRecords(
  input: AsyncIterable<Uint8Array>,
  maxBytes: number = LIMITS.bodyBytes,
  maxValues: number = LIMITS.bodyValues,
): AsyncGenerator<FileRecord[]> {
  for await (const records of splitRecords(input, maxBytes))
    yield records.flatMap((record) => parseRecord(record, maxValues));
}
