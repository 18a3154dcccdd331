import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { createMcpServer } from "../mcp/server.js";
import { readEnvironment } from "../runtime/environment.js";
import type { Runtime } from "../runtime/runtime.js";
import { openRuntime } from "./local.js";

export async function serveMcp(): Promise<void> {
  const environment = readEnvironment(process.env);
  const runtime = await openRuntime(environment);
  // There may be no server to fire the timers, so each call first does the work that is due.
  const callTool: Runtime["callTool"] = async (caller, ...call) => {
    await runtime.settle(caller.tenant);
    return runtime.callTool(caller, ...call);
  };
  serveStdio(() => createMcpServer({ callTool }, { caller: environment.caller }));
  process.once("beforeExit", () => runtime.close());
}
