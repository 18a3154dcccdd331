import { existsSync } from "node:fs";
import type { Intent } from "../db/open.js";
import type { Caller } from "../identity/caller.js";
import { readEnvironment } from "../runtime/environment.js";
import { Runtime } from "../runtime/runtime.js";
import { warn } from "./terminal.js";

interface Options {
  intent?: Intent;
  /** Whether to finish the work that is due first. */
  settles?: boolean;
}

/** Runs one command on the local database. */
export async function withRuntime<Result>(
  work: (runtime: Runtime, caller: Caller) => Promise<Result>,
  { intent = "create", settles = true }: Options = {},
): Promise<Result> {
  const environment = readEnvironment(process.env);
  const { database } = environment;
  if (intent === "create" && "path" in database && !existsSync(database.path))
    warn(`Creating an empty database at ${database.path}`);
  const runtime = await Runtime.open(environment, intent);
  try {
    if (settles) await runtime.settle(environment.caller.tenant);
    return await work(runtime, environment.caller);
  } finally {
    await runtime.close();
  }
}
