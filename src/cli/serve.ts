import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer } from "../http/server.js";
import { firstKey, hashSecret, matchesSecret } from "../identity/keys.js";
import { messageOf } from "../protocol/errors.js";
import { readConfig } from "../runtime/config.js";
import { readEnvironment } from "../runtime/environment.js";
import { reportError } from "../runtime/report.js";
import { Runtime } from "../runtime/runtime.js";
import { tokenCounter } from "../tools/tokens.js";
import { banner } from "./banner.js";

const DUE_CHECK_MS = 1000;

async function settleUntil(stop: AbortSignal, runtime: Runtime, tenant: string): Promise<void> {
  while (!stop.aborted) {
    await runtime.settle(tenant).catch((error: unknown) => reportError(error, "due work"));
    await sleep(DUE_CHECK_MS, undefined, { signal: stop }).catch(() => {});
  }
}

export async function serve(): Promise<void> {
  const environment = readEnvironment(process.env);
  const { host, port, allowedHosts, caller, apiKey } = environment;
  const hooks = readConfig(environment.configPath).connections.map((connection) => ({
    connection,
    secret: connection.webhook_secret_env && process.env[connection.webhook_secret_env],
  }));
  const runtime = await Runtime.open({ database: environment.database });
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
    hooks: { writer: caller, connections: hooks },
  });

  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  try {
    // Loaded now, so that no request waits for it.
    await tokenCounter();
    await app.listen({ host, port }).catch((error: unknown) => {
      throw new Error(
        `Cannot listen on ${host}:${port} (${messageOf(error)}). Choose another address with HOST and PORT.`,
      );
    });
    const { created } = await loadKey();
    process.stdout.write(banner(environment, (app.server.address() as AddressInfo).port, created, hooks));
    await settleUntil(stop.signal, runtime, caller.tenant);
  } finally {
    await app.close();
    await runtime.close();
  }
}
