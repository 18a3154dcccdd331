import { Server, type ServerOptions } from "../client/server.js";
import { httpUrl } from "../protocol/schema.js";
import { readEnvironment } from "../runtime/environment.js";

/**
 * Makes a client with the key and tenant from the environment. By default it does not retry, since a person is waiting.
 */
export function remoteServer(
  url: string,
  patience: Pick<ServerOptions, "attempts" | "signal"> = { attempts: 1 },
): Server {
  const { apiKey, caller } = readEnvironment(process.env);
  if (!httpUrl.safeParse(url).success) throw new Error("--url must be an http or https URL.");
  if (!apiKey) throw new Error("Set SENSUS_API_KEY to a key of that server.");
  return new Server({ url, key: apiKey, tenant: caller.tenant, ...patience });
}
