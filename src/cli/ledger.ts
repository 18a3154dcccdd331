import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Intent } from "../db/open.js";
import type { Caller } from "../identity/caller.js";
import type { OnProgress } from "../maintenance/rebuild.js";
import { readEnvironment } from "../runtime/environment.js";
import type { Runtime } from "../runtime/runtime.js";
import { inertLines } from "../util/text.js";
import { openInput } from "./input.js";
import { withRuntime } from "./local.js";
import { writeWhole } from "./output.js";
import { Progress, warn } from "./terminal.js";

function entries(count: number): string {
  return `${count.toLocaleString("en")} log ${count === 1 ? "entry" : "entries"}`;
}

function withProgress<Result>(
  intent: Intent,
  work: (runtime: Runtime, caller: Caller, onProgress: OnProgress) => Promise<Result>,
): Promise<Result> {
  const progress = new Progress();
  const onProgress: OnProgress = (done, total) =>
    progress.update(() => `${done.toLocaleString("en")} of ${entries(total)}`);
  // Due work is skipped because it writes, and a check or a backup must work on a database in any state.
  return withRuntime((runtime, caller) => work(runtime, caller, onProgress), { intent, settles: false }).finally(() =>
    progress.clear(),
  );
}

export async function rebuild(): Promise<void> {
  const count = await withProgress("write", (runtime, caller, onProgress) => runtime.rebuild(caller, onProgress));
  process.stdout.write(`Rebuilt the projections from ${entries(count)}.\n`);
}

export async function verify(): Promise<void> {
  const result = await withProgress("read", (runtime, caller, onProgress) => runtime.verify(caller, onProgress));
  const lines = result.differences.map(
    ({ table, missing, extra, changed }) => `${table}: ${missing} rows missing, ${extra} extra, ${changed} changed`,
  );
  const verdict = lines.length > 0 ? "differ from" : "match";
  lines.push(
    `The projections ${verdict} a replay of ${entries(result.entries)}.${lines.length > 0 ? " Run sensus rebuild." : ""}`,
  );
  process.stdout.write(`${lines.join("\n")}\n`);
  if (result.differences.length > 0) process.exitCode = 1;
}

async function* escaped(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const chunk of chunks) yield inertLines(chunk);
}

/** Refuses to export onto the database's own files. That is an easy slip, and the export would replace them. */
function refuseDatabase(path: string): void {
  const { database } = readEnvironment(process.env);
  if (!("path" in database) || !existsSync(database.path) || !existsSync(dirname(path))) return;
  const real = existsSync(path) ? realpathSync(path) : join(realpathSync(dirname(path)), basename(path));
  if (real.replace(/-(wal|shm)$/, "") === realpathSync(database.path))
    throw new Error(`${path} is the database itself. Name another file for the export.`);
}

export async function exportTo(path: string): Promise<void> {
  refuseDatabase(path);
  const write = (chunks: AsyncIterable<string>): Promise<void> =>
    path === "-" ? pipeline(chunks, escaped, process.stdout, { end: false }) : writeWhole(path, chunks);
  warn(
    `Exported ${entries(await withProgress("read", (runtime, caller, onProgress) => runtime.exportLog(caller, write, onProgress)))}.`,
  );
}

export async function importFrom(path: string): Promise<void> {
  const { chunks } = await openInput(path);
  const count = await withProgress("create", (runtime, caller, onProgress) =>
    runtime.importLog(caller, chunks, onProgress),
  );
  process.stdout.write(`Imported ${entries(count)}.\n`);
}
