import { request as httpRequest } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { connectionSchema, connectorOf, producerFor } from "../../src/connectors/connection.js";
import { createServer } from "../../src/http/server.js";
import type { Caller } from "../../src/index.js";
import { checkReply } from "./schemas.js";
import { AGENT, CLEARED, type World } from "./world.js";

export const HOOK_SECRET = "hook-secret";

const CALLERS = new Map<string, Caller>([
  ["key", AGENT],
  ["cleared", CLEARED],
  ["read-only", { ...AGENT, roles: ["read"] }],
  ["other-tenant", { ...AGENT, tenant: "other" }],
]);

/** On `node:http`, since `fetch` will not send a Host of our choosing. A body that is not text is sent as JSON. */
export function client(url: string, key = "key") {
  return (method: string, path: string, body?: unknown, headers: object = {}) =>
    new Promise<{ status: number; headers: any; body: any }>((resolve, reject) => {
      const payload =
        body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
      const all = {
        authorization: `Bearer ${key}`,
        "content-type": "application/json",
        "content-length": Buffer.byteLength(payload ?? ""),
        ...headers,
      };
      httpRequest(url + path, { method, headers: all }, (response) => {
        text(response)
          .then((answer) => ({
            status: response.statusCode as number,
            headers: response.headers,
            body: JSON.parse(answer),
          }))
          .then((reply) => {
            checkReply(method, path, reply);
            resolve(reply);
          })
          .catch(reject);
      })
        .on("error", reject)
        .end(payload);
    });
}

/** Serves a world on loopback, with the connection `acme`, to GitLab unless it says otherwise, and one that has no secret. */
export async function serve(world: World, settings: object = {}, options: object = {}, connectionName = "acme") {
  const hooks = Object.entries({ [connectionName]: HOOK_SECRET, unset: undefined }).map(([name, secret]) => {
    const { webhook_secret = secret, ...rest } = settings as any;
    const connection: any = { name, ...connectionSchema.parse({ type: "gitlab", ...rest }) };
    return {
      connection,
      receiver: connectorOf(connection).hook as any,
      secret: secret && webhook_secret,
      producer: producerFor(connection, world.runtime.sinkFor(AGENT), () => world.now),
    };
  });
  const app = createServer({
    runtime: world.runtime,
    host: "127.0.0.1",
    resolve: ({ token = "" }) => CALLERS.get(token),
    ...options,
    hooks,
  });
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => app.close());
  const request = client(url);
  const hook = (body: unknown) => {
    world.wait(1);
    return request("POST", "/hooks/acme", body, { "x-gitlab-token": HOOK_SECRET });
  };
  return { url, request, hook };
}
