import { toNodeHandler } from "@modelcontextprotocol/node";
import { type AuthInfo, createMcpHandler } from "@modelcontextprotocol/server";
import type { FastifyInstance } from "fastify";
import type { Caller } from "../identity/caller.js";
import { createMcpServer } from "../mcp/server.js";
import { required } from "../protocol/errors.js";
import type { Runtime } from "../runtime/runtime.js";

export function mcpRoute(app: FastifyInstance, runtime: Runtime): void {
  const handler = createMcpHandler(({ authInfo }) =>
    createMcpServer(runtime, required(authInfo?.extra?.caller as Caller | undefined, "a caller")),
  );
  const serve = toNodeHandler(handler);
  // Open streams would otherwise keep the server from closing.
  app.addHook("preClose", () => handler.close());
  app.all("/mcp", async (request, reply) => {
    const auth: AuthInfo = { token: "", clientId: "", scopes: [], extra: { caller: request.caller } };
    reply.hijack();
    await serve(Object.assign(request.raw, { auth }), reply.raw, request.body);
  });
}
