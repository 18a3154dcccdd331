import { existsSync } from "node:fs";
import type { Caller } from "../identity/caller.js";
import { type Environment, readEnvironment } from "../runtime/environment.js";
import { Runtime } from "../runtime/runtime.js";
import { warn } from "./terminal.js";

interface Options {
  /**
   * Refuse to create the database. This suits commands, such as `verify`, that would falsely succeed on an empty one.
   */
  mustExist?: boolean;
  /** Whether to finish the work that is due first. */
  settles?: boolean;
}

/**
 * Opens the runtime and warns if the database is new, since a wrong working directory would otherwise look like a quiet
 * day.
 */
export function openRuntime({ database, readTimeoutMs }: Environment, { mustExist }: Options = {}): Promise<Runtime> {
  if ("path" in database && !existsSync(database.path)) {
    if (mustExist)
      throw new Error(`There is no database at ${database.path}. Set SENSUS_DB_PATH or SENSUS_DATABASE_URL.`);
    warn(`Creating an empty database at ${database.path}`);
  }
  return Runtime.open({ database, readTimeoutMs });
}

/** Runs one command on the local database. */
export async function withRuntime<Result>(
  work: (runtime: Runtime, caller: Caller) => Promise<Result>,
  options: Options = {},
): Promise<Result> {
  const environment = readEnvironment(process.env);
  const runtime = await openRuntime(environment, options);
  try {
    if (options.settles ?? true) await runtime.settle(environment.caller.tenant);
    return await work(runtime, environment.caller);
  } finally {
    await runtime.close();
  }
}
