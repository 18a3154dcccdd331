import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describeDatabase } from "../db/open.js";
import type { Severity } from "../protocol/signal.js";
import { readEnvironment } from "../runtime/environment.js";
import { messageOf } from "../util/errors.js";
import { digest } from "../util/json.js";
import { formatTime, parseSpan, parseTime } from "../util/time.js";
import { tryLock } from "../wake/lock.js";
import { briefingSince, hasNews, type Observe } from "../wake/news.js";
import { withRuntime } from "./local.js";
import { writeWhole } from "./output.js";
import { remoteServer } from "./remote.js";
import { warn } from "./terminal.js";

export interface WakeOptions {
  name: string;
  scope?: string;
  url?: string;
  state?: string;
  follow?: boolean;
  every: string;
  minSeverity: Severity;
}

const LONGEST_BACK_OFF_MS = 15 * 60_000;

/** A watermark means something only for one reader of one database, so each has a file of its own. */
function statePath({ name, scope, url }: WakeOptions): string {
  const { database, caller } = readEnvironment(process.env);
  const target = url ?? [
    describeDatabase(database),
    "url" in database && new URL(database.url).search,
    caller.tenant,
    caller.reader,
  ];
  const home = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  return join(
    home,
    "sensus",
    `wake-${name.replace(/[^\w-]/g, "_").slice(0, 60)}-${digest(JSON.stringify([name, scope, target]), 12)}`,
  );
}

async function lastSuccess(path: string): Promise<string> {
  const watermark = existsSync(path) ? (await readFile(path, "utf8")).trim() : formatTime(0);
  if (parseTime(watermark) === undefined)
    throw new Error(`${path} does not hold a watermark. Delete it to start afresh.`);
  return watermark;
}

/** Runs the command without a shell, so that a source's text can reach it only as its input. */
async function run([program = "", ...args]: readonly string[], input: string): Promise<number> {
  const child = spawn(program, args, { stdio: ["pipe", "inherit", "inherit"] });
  // A command need not read its input, so a closed pipe is no failure.
  child.stdin.on("error", () => {}).end(input);
  const [code] = await once(child, "close").catch((error: unknown) =>
    Promise.reject(new Error(`Cannot run ${program}: ${messageOf(error)}`)),
  );
  return code ?? 1;
}

/** Runs the command if there is news, and gives its exit code. With no news it gives 0. */
async function wakeOnce(
  observe: Observe,
  path: string,
  options: WakeOptions,
  command: readonly string[],
): Promise<number> {
  const since = await lastSuccess(path);
  const briefing = await briefingSince(observe, since, options.scope);
  if (!hasNews(briefing, options.minSeverity)) return 0;
  await mkdir(dirname(path), { recursive: true });
  const unlock = tryLock(`${path}.lock`, warn);
  if (!unlock) {
    warn("sensus: another wake of this name is still running, so any further news waits for the next.");
    return 0;
  }
  try {
    // Another run may have handled this news between our look and our lock.
    if ((await lastSuccess(path)) === since) {
      const code = await run(command, `${JSON.stringify(briefing)}\n`);
      if (code === 0) await writeWhole(path, [`${briefing.meta.watermark}\n`]);
      else warn(`sensus: ${command[0]} exited with ${code}, so it will get this news again.`);
      return code;
    }
  } finally {
    unlock();
  }
  return wakeOnce(observe, path, options, command);
}

export async function wake(command: readonly string[], options: WakeOptions): Promise<void> {
  const { url, follow } = options;
  const everyMs = (parseSpan(options.every) ?? 0) / 1000;
  if (!(everyMs > 0 && everyMs <= LONGEST_BACK_OFF_MS)) throw new Error("--every must be a span from 1s to 15m.");
  const path = options.state ?? statePath(options);
  const watch = async (observe: Observe): Promise<void> => {
    if (!follow) {
      process.exitCode = await wakeOnce(observe, path, options, command);
      return;
    }
    for (let failures = 0; ; await sleep(Math.min(everyMs * 2 ** failures, LONGEST_BACK_OFF_MS))) {
      const code = await wakeOnce(observe, path, options, command).catch((error: unknown) =>
        warn(`sensus: ${messageOf(error)}`),
      );
      failures = code === 0 ? 0 : failures + 1;
    }
  };
  if (url) return watch((args) => remoteServer(url).call("POST", "/v1/tools/observe", args));
  await withRuntime(
    (runtime, caller) =>
      watch(async (args) => {
        await runtime.settle(caller.tenant);
        return runtime.callTool(caller, "observe", args);
      }),
    // A database that is opened as read-only stays so, which would not do for a process that keeps running.
    { intent: follow ? "write" : "read" },
  );
}
