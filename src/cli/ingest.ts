import type { Caller } from "../identity/caller.js";
import type { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { FileRecord } from "../protocol/records.js";
import { readRecords } from "../protocol/records.js";
import type { Runtime } from "../runtime/runtime.js";
import { messageOf } from "../util/errors.js";
import { plural } from "../util/numbers.js";
import { openInput } from "./input.js";
import { withRuntime } from "./local.js";
import { Progress, printJson, warn } from "./terminal.js";

/** This many batches keep the writer busy while the next records are parsed. */
const BATCHES_IN_FLIGHT = 8;

interface Outcome {
  line: number;
  status: "accepted" | "duplicate" | "rejected";
  error?: SensusError;
}

async function submit(runtime: Runtime, caller: Caller, records: readonly FileRecord[]): Promise<Outcome[]> {
  const values = records.flatMap((record) => ("value" in record ? [record.value] : []));
  const results = await runtime.ingest(caller, values).catch((error: unknown) => {
    throw new Error(
      `Stopped at line ${records[0]?.line}: ${messageOf(error)} Loading the file again is safe: what is stored counts as a duplicate.`,
    );
  });
  let next = 0;
  return records.map((record) => ({ status: "rejected", ...record, ...("value" in record && results[next++]) }));
}

export async function ingestFile(path: string, { json }: { json?: boolean }): Promise<void> {
  const input = await openInput(path);
  const counts = { accepted: 0, duplicate: 0, rejected: 0 };
  const summary = (): string =>
    `${counts.accepted.toLocaleString("en")} accepted, ${plural(counts.duplicate, "duplicate")}, ${counts.rejected.toLocaleString("en")} rejected`;
  const progress = new Progress();
  const report = (outcomes: readonly Outcome[]): void => {
    for (const { line, status, error } of outcomes) {
      counts[status]++;
      if (!error) continue;
      progress.clear();
      warn(`${input.name}: line ${line}: ${error.code}: ${error.message}`);
    }
    progress.update(() => summary() + input.share());
  };

  await withRuntime(async (runtime, caller) => {
    const inFlight: Promise<void>[] = [];
    for await (const records of readRecords(input.chunks)) {
      while (records.length > 0) {
        const submitted = submit(runtime, caller, records.splice(0, LIMITS.batchObservations));
        // Each report waits for the one before, so that refusals are printed in the order of their lines.
        const reported = Promise.all([submitted, inFlight.at(-1)]).then(([outcomes]) => report(outcomes));
        reported.catch(() => {});
        inFlight.push(reported);
        if (inFlight.length >= BATCHES_IN_FLIGHT) await inFlight.shift();
      }
    }
    await inFlight.at(-1);
    await runtime.settle(caller.tenant);
  }).finally(() => progress.clear());

  if (json) printJson({ accepted: counts.accepted, duplicates: counts.duplicate, rejected: counts.rejected });
  else process.stdout.write(`${summary()}\n`);
  if (counts.rejected > 0) process.exitCode = 1;
}
