import { existsSync } from "node:fs";
import type { Caller } from "../identity/caller.js";
import { type Environment, readEnvironment } from "../runtime/environment.js";
import { Runtime } from "../runtime/runtime.js";
import { warn } from "./terminal.js";

/** Says when the database is new, since a wrong working directory would otherwise look like a quiet day. */
export function openRuntime({ database }: Environment): Promise<Runtime> {
  if ("path" in database && !existsSync(database.path)) warn(`Creating an empty database at ${database.path}`);
  return Runtime.open({ database });
}

/** Runs one command on the local database, after any work that is due. */
export async function withRuntime<Result>(
  work: (runtime: Runtime, caller: Caller) => Promise<Result>,
): Promise<Result> {
  const environment = readEnvironment(process.env);
  const runtime = await openRuntime(environment);
  try {
    await runtime.settle(environment.caller.tenant);
    return await work(runtime, environment.caller);
  } finally {
    await runtime.close();
  }
}
