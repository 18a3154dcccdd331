import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { operator, Runtime } from "../dist/index.js";
import { PROGRAM, sensus, type Variables } from "../test/support/program.js";
import { type Random, seeded } from "../test/support/random.js";
import { databaseIn } from "./backend.js";
import { callsOn } from "./calls.js";
import { callTool, KEY, percentile, repeated } from "./client.js";
import { count, milliseconds } from "./report.js";

const COMMAND_RUNS = 3;

async function connect(transport: StdioClientTransport | StreamableHTTPClientTransport) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  return client;
}

async function overMcp(client: Client, name: string, args: object) {
  const result = await client.callTool({ name, arguments: { ...args } });
  if (result.isError) throw new Error(JSON.stringify(result.content));
}

export async function benchTools(url: string, env: Variables, facts: number) {
  const stdio = () => connect(new StdioClientTransport({ command: process.execPath, args: [PROGRAM, "mcp"], env }));
  const requestInit = { headers: { authorization: `Bearer ${KEY}` } };
  const streamable = () => connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  const overStdio = await stdio();
  const rows: string[][] = [];
  const library = await Runtime.open({ database: databaseIn(env) });
  for (const [label, tool, args] of await callsOn(url, facts)) {
    const overHttp = (random: Random) => callTool(url, tool, args(random));
    const asCommand = async (random: Random) => {
      const { code, stdout } = await sensus([tool, JSON.stringify(args(random)), "--json"], { env });
      if (code !== 0) throw new Error(stdout);
    };
    const inProcess = (random: Random) => library.callTool(operator("default"), tool, args(random));
    const row = [percentile(await repeated(inProcess), 95), percentile(await repeated(overHttp), 95)];
    // A new client for each case, since one gathers a listener with every request.
    const overStreamable = await streamable();
    for (const client of [overStreamable, overStdio])
      row.push(percentile(await repeated((random) => overMcp(client, tool, args(random))), 95));
    await overStreamable.close();
    row.push(percentile(await repeated(asCommand, COMMAND_RUNS, 0), 50));
    rows.push([label, ...row.map(milliseconds), count(countTokens(await overHttp(seeded(3))))]);
  }
  await overStdio.close();
  await library.close();

  const starts: number[] = [];
  for (let run = 0; run < COMMAND_RUNS; run++) {
    const start = performance.now();
    const client = await stdio();
    await overMcp(client, "observe", {});
    starts.push(performance.now() - start);
    await client.close();
  }
  rows.push([
    "`sensus mcp`, from its start to the first answer",
    "",
    "",
    "",
    "",
    milliseconds(percentile(starts, 50)),
    "",
  ]);
  const header = ["Call", "Library p95", "HTTP p95", "MCP HTTP p95", "MCP stdio p95", "Command p50", "Tokens"];
  return { title: "Tools, in milliseconds", header, rows };
}
