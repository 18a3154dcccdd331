import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { PROGRAM, sensus, type Variables } from "../test/support/program.js";
import { type Random, seeded } from "../test/support/random.js";
import { KEY, percentile, post, timed } from "./client.js";
import { count, milliseconds, printTable } from "./report.js";
import { METRIC, nameOf, START, subjectAt } from "./workload.js";

const CALLS = 100;
const WARM_UP = 10;
const COMMAND_RUNS = 3;

type Case = [label: string, tool: string, args: (random: Random) => object];

function cases(facts: number, subjects: number, known: { names: number[]; refs: string[]; signals: string[] }): Case[] {
  const team = (random: Random) => subjectAt(100 * random.below(subjects / 100));
  const change = (random: Random) => subjectAt(random.pick(known.names));
  const time = (share: number) => new Date(START + 1000 * facts * share).toISOString();
  const windows = { baseline: { from: time(0), to: time(0.5) }, current: { from: time(0.5), to: time(1) } };
  const isOpen = [{ field: "state.software.change_status", op: "eq", value: "open" }];
  return [
    ["observe, everything", "observe", () => ({})],
    ["observe, quiet with since", "observe", () => ({ since: "1s" })],
    ["observe, a team", "observe", (random) => ({ scope: team(random) })],
    [
      "observe, a team, depth 2, 100 nodes",
      "observe",
      (random) => ({ scope: team(random), expand: { direction: "incoming", max_depth: 2, max_nodes: 100 } }),
    ],
    ["inspect, an entity", "inspect", (random) => ({ entity: change(random) })],
    ["inspect, by name", "inspect", (random) => ({ entity: nameOf(random.pick(known.names)) })],
    ["inspect, a Signal", "inspect", (random) => ({ signal_id: random.pick(known.signals) })],
    ["timeline", "timeline", (random) => ({ subject: change(random) })],
    ["query, by state", "query", () => ({ resource: "entity", type: "software.change", where: isOpen })],
    [
      "query, newest first",
      "query",
      () => ({ resource: "entity", order_by: { field: "updated_at", direction: "desc" } }),
    ],
    [
      "query, text in names",
      "query",
      (random) => ({ resource: "entity", text: `service ${random.pick(known.names)}` }),
    ],
    [
      "query, open Signals",
      "query",
      () => ({ resource: "signal", where: [{ field: "status", op: "eq", value: "open" }] }),
    ],
    ["query, vocabulary", "query", () => ({ resource: "vocabulary" })],
    ["compare, a team", "compare", (random) => ({ metric: METRIC, scope: team(random), ...windows })],
    ["get_evidence", "get_evidence", (random) => ({ evidence: random.pick(known.refs) })],
  ];
}

/** Things to ask about, found as an agent would find them. */
async function discover(url: string) {
  const query = async (args: object) =>
    JSON.parse(await post(`${url}/v1/tools/query`, JSON.stringify({ ...args, limit: 100, max_tokens: 20_000 }))).items;
  const named = await query({ resource: "entity", type: "software.change", where: [{ field: "name", op: "exists" }] });
  return {
    names: named.map(({ id }: any) => Number(id.split("/")[1])),
    refs: named.map(({ evidence }: any) => evidence[0].ref),
    signals: (await query({ resource: "signal" })).map(({ signal_id }: any) => signal_id),
  };
}

async function times(call: (random: Random) => Promise<unknown>, calls = CALLS, warmUp = WARM_UP) {
  const random = seeded(2);
  const spent: number[] = [];
  for (let index = 0; index < warmUp + calls; index++) spent.push(await timed(() => call(random)));
  return spent.slice(warmUp);
}

async function connect(transport: StdioClientTransport | StreamableHTTPClientTransport) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  return client;
}

async function overMcp(client: Client, name: string, args: object) {
  const result = await client.callTool({ name, arguments: { ...args } });
  if (result.isError) throw new Error(JSON.stringify(result.content));
}

export async function benchTools(name: string, url: string, env: Variables, size: { facts: number; subjects: number }) {
  const stdio = () => connect(new StdioClientTransport({ command: process.execPath, args: [PROGRAM, "mcp"], env }));
  const requestInit = { headers: { authorization: `Bearer ${KEY}` } };
  const streamable = () => connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  const overStdio = await stdio();
  const rows: string[][] = [];
  for (const [label, tool, args] of cases(size.facts, size.subjects, await discover(url))) {
    const overHttp = (random: Random) => post(`${url}/v1/tools/${tool}`, JSON.stringify(args(random)));
    const asCommand = async (random: Random) => {
      const { code, stdout } = await sensus([tool, JSON.stringify(args(random)), "--json"], { env });
      if (code !== 0) throw new Error(stdout);
    };
    const http = await times(overHttp);
    const row = [percentile(http, 50), percentile(http, 95)];
    // A new client for each case, since one gathers a listener with every request.
    const overStreamable = await streamable();
    for (const client of [overStreamable, overStdio])
      row.push(percentile(await times((random) => overMcp(client, tool, args(random))), 95));
    await overStreamable.close();
    row.push(percentile(await times(asCommand, COMMAND_RUNS, 0), 50));
    rows.push([label, ...row.map(milliseconds), count(countTokens(await overHttp(seeded(3))))]);
  }
  await overStdio.close();
  printTable(
    `${name}: tools, in milliseconds`,
    ["Call", "HTTP p50", "HTTP p95", "MCP HTTP p95", "MCP stdio p95", "Command p50", "Tokens"],
    rows,
  );

  const starts: number[] = [];
  for (let run = 0; run < COMMAND_RUNS; run++) {
    const start = performance.now();
    const client = await stdio();
    await overMcp(client, "observe", {});
    starts.push(performance.now() - start);
    await client.close();
  }
  console.log(`\n${name}: \`sensus mcp\` from its start to the first answer: ${count(percentile(starts, 50))} ms`);
}
