import Fastify, { type FastifyInstance } from "fastify";
import { unavailable } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Caller } from "../identity/caller.js";
import { quote, SensusError } from "../protocol/errors.js";
import { parseJsonBytes } from "../protocol/json.js";
import { LIMITS } from "../protocol/limits.js";
import { PROTOCOL } from "../protocol/observation.js";
import { newRequestId } from "../protocol/refs.js";
import type { Runtime } from "../runtime/runtime.js";
import { apiRoutes } from "./api.js";
import { sendError } from "./errors.js";
import { type Hook, hookRoutes } from "./hooks.js";
import { mcpRoute } from "./mcp.js";
import { originGuard } from "./origin.js";

export interface ServerOptions {
  runtime: Runtime;
  /** The address that the server will listen on. */
  host: string;
  allowedHosts?: readonly string[];
  /** Who a bearer token is, if anyone. */
  identify(token: string): Promise<Caller | undefined> | Caller | undefined;
  hooks?: readonly Hook[];
}

const HEALTHY = { status: "ok", service: "sensus", protocol: PROTOCOL };
const REQUEST_WAIT_MS = 120_000;

export function createServer({
  runtime,
  host,
  allowedHosts = [],
  identify,
  hooks = [],
}: ServerOptions): FastifyInstance {
  const app = Fastify({
    bodyLimit: LIMITS.bodyBytes,
    genReqId: newRequestId,
    frameworkErrors: sendError,
    requestTimeout: REQUEST_WAIT_MS,
    // An id may be percent-encoded throughout.
    routerOptions: { maxParamLength: 3 * LIMITS.idBytes },
  });

  // Every body is JSON, whatever its label. Fastify's own parser would refuse the key `__proto__`.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request: unknown, body: Buffer) =>
    body.length > 0 ? parseJsonBytes(body) : undefined,
  );
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new SensusError("NOT_FOUND", `There is no route ${method} ${quote(url)}.`);
  });
  const guardOrigin = originGuard(host, allowedHosts);
  app.addHook("onRequest", async ({ headers }) => guardOrigin(headers));

  app.get("/health", async () => HEALTHY);
  app.get("/ready", async () => {
    await runtime.database
      .read((snapshot) => snapshot.all(sql`SELECT version FROM sensus_migrations`))
      .catch((error: unknown) => {
        throw error instanceof SensusError ? error : unavailable(error);
      });
    return HEALTHY;
  });
  app.register(async (scope) => hookRoutes(scope, hooks));

  app.register(async (keyed) => {
    keyed.decorateRequest("caller");
    keyed.addHook("onRequest", async (request) => {
      const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1];
      const caller = token === undefined ? undefined : await identify(token);
      if (!caller) {
        const cause = token === undefined ? "There is no key" : "The key is not valid";
        throw new SensusError("UNAUTHENTICATED", `${cause}. Send the header "Authorization: Bearer <key>".`);
      }
      request.caller = caller;
    });
    apiRoutes(keyed, runtime);
    mcpRoute(keyed, runtime);
  });
  return app;
}
