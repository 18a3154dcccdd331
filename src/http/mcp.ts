import { toNodeHandler } from "@modelcontextprotocol/node";
import { type AuthInfo, createMcpHandler } from "@modelcontextprotocol/server";
import type { FastifyInstance } from "fastify";
import { createMcpServer, type McpSession } from "../mcp/server.js";
import { parseJsonBytes } from "../protocol/input.js";
import { LIMITS } from "../protocol/limits.js";
import type { OnFault } from "../runtime/report.js";
import type { Runtime } from "../runtime/runtime.js";
import { required } from "../util/errors.js";
import type { RouteGuard } from "./auth.js";

export function mcpRoute(app: FastifyInstance, runtime: Runtime, guard: RouteGuard, onFault: OnFault): void {
  const handler = createMcpHandler(({ authInfo }) =>
    createMcpServer(runtime, required(authInfo?.extra?.session as McpSession | undefined, "a session")),
  );
  const serve = toNodeHandler(handler);
  const underWay = new Set<Promise<void>>();
  // Tool calls under way may finish, and then the open streams are closed, since they would keep the server from
  // stopping.
  app.addHook("preClose", async () => {
    await Promise.allSettled(underWay);
    await handler.close();
  });
  app.route<{ Body: Buffer | undefined }>({
    method: ["POST", "GET", "DELETE"],
    url: "/mcp",
    bodyLimit: LIMITS.argumentBytes,
    onRequest: guard("read"),
    async handler({ caller, id: requestId, raw, body: bytes }, reply) {
      const body = bytes?.length ? parseJsonBytes(bytes) : undefined;
      const auth: AuthInfo = {
        token: "",
        clientId: "",
        scopes: [],
        extra: { session: { caller, requestId, onFault } },
      };
      reply.hijack();
      const served = serve(Object.assign(raw, { auth }), reply.raw, body);
      if ((body as { method?: unknown } | null | undefined)?.method === "tools/call") underWay.add(served);
      await served.finally(() => underWay.delete(served));
    },
  });
}
