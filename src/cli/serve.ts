import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { isPolled, tracksWork } from "../connectors/connection.js";
import { producerFor } from "../connectors/producer.js";
import { Recorder } from "../connectors/record/recorder.js";
import { createServer } from "../http/server.js";
import { firstKey, hashSecret, matchesSecret } from "../identity/keys.js";
import { messageOf } from "../protocol/errors.js";
import { type Config, readConfig } from "../runtime/config.js";
import { type Environment, readEnvironment } from "../runtime/environment.js";
import { Runtime } from "../runtime/runtime.js";
import { tokenCounter } from "../tools/tokens.js";
import type { NotifyEntry } from "../wake/config.js";
import { Notifier } from "../wake/notify.js";
import { banner } from "./banner.js";
import { warnOfUnapplied } from "./rules.js";
import { stopSignal } from "./stop.js";
import { warn } from "./terminal.js";

const PAUSE_MS = 1000;

/** A fault that lasts is told once. */
async function repeatUntil(stop: AbortSignal, what: string, work: () => Promise<void>): Promise<void> {
  let lastFault: string | undefined;
  while (!stop.aborted) {
    const fault = await work().then(
      () => undefined,
      (error: Error) => messageOf(error.cause ?? error),
    );
    if (fault && fault !== lastFault) warn(`${what}: ${fault}`);
    lastFault = fault;
    await sleep(PAUSE_MS, undefined, { signal: stop }).catch(() => {});
  }
}

function notifierFor(runtime: Runtime, tenant: string, entry: NotifyEntry): Notifier {
  try {
    return new Notifier(runtime.store, tenant, entry, process.env[entry.secret_env] ?? "");
  } catch {
    throw new Error(
      `The notify entry ${entry.name} needs ${entry.secret_env} to hold its secret: whsec_ and then at least 24 random bytes in base64.`,
    );
  }
}

/** Serves until a signal to stop. `preamble` is printed before the addresses. */
export async function serveOn(
  runtime: Runtime,
  environment: Environment,
  config: Pick<Config, "connections" | "notify">,
  preamble = "",
): Promise<void> {
  const { host, port, allowedHosts, caller, apiKey } = environment;
  const hooks = config.connections.filter(tracksWork).map((connection) => ({
    connection,
    producer: producerFor(connection, runtime.sinkFor(caller), runtime.clock),
    secret: connection.webhook_secret_env && process.env[connection.webhook_secret_env],
  }));
  const notifiers = config.notify.map((entry) => notifierFor(runtime, caller.tenant, entry));
  let key: ReturnType<typeof firstKey> | undefined;
  // Not before the port is ours: a key made by a start that then fails would never be shown.
  const loadKey = (): ReturnType<typeof firstKey> => {
    key ??= apiKey ? Promise.resolve({ hashed: hashSecret(apiKey) }) : firstKey(runtime.database, runtime.clock());
    return key;
  };
  const app = createServer({
    runtime,
    host,
    allowedHosts,
    identify: async (token) => (matchesSecret(token, (await loadKey()).hashed) ? caller : undefined),
    hooks,
  });

  const stop = stopSignal();
  try {
    // Loaded now, so that no request waits for it.
    await tokenCounter();
    // Before any request, so that a new receiver misses nothing.
    for (const notifier of notifiers) await notifier.start();
    // A poller does this for the connections that it follows.
    for (const { connection, producer } of hooks.filter((hook) => hook.secret && !isPolled(hook.connection))) {
      const recorder = new Recorder(connection, producer);
      await recorder.revisePlaces();
      await recorder.withdrawBots();
    }
    await app.listen({ host, port }).catch((error: unknown) => {
      throw new Error(
        `Cannot listen on ${host}:${port} (${messageOf(error)}). Choose another address with HOST and PORT.`,
      );
    });
    const { created } = await loadKey();
    process.stdout.write(preamble + banner(environment, (app.server.address() as AddressInfo).port, created, hooks));
    await Promise.all([
      repeatUntil(stop, "Due work", () => runtime.settle(caller.tenant)),
      ...notifiers.map((notifier) => repeatUntil(stop, `Notify ${notifier.entry.name}`, () => notifier.step())),
    ]);
  } finally {
    await app.close();
  }
}

export async function serve(): Promise<void> {
  const environment = readEnvironment(process.env);
  const config = readConfig(environment.configPath);
  const runtime = await Runtime.open(environment);
  try {
    await warnOfUnapplied(runtime, environment.caller, config);
    await serveOn(runtime, environment, config);
  } finally {
    await runtime.close();
  }
}
