import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { loadSqlite } from "../src/db/sqlite-binding.js";
import { builtInRules } from "../src/signals/built-in.js";
import { newSchema, startCluster } from "../test/support/cluster.js";
import { startServer, type Variables } from "../test/support/program.js";
import { benchBriefing } from "./briefing.js";
import { KEY, post } from "./client.js";
import { benchConnectors } from "./connectors.js";
import { benchDetection } from "./detection/main.js";
import { benchIngest } from "./ingest.js";
import { benchLedger } from "./ledger.js";
import { count } from "./report.js";
import { benchTools } from "./tools.js";
import { RULE } from "./workload.js";

const { values: options } = parseArgs({
  options: {
    facts: { type: "string", default: "100000" },
    subjects: { type: "string", default: "2000" },
    skip: { type: "string" },
  },
});
const size = { facts: Number(options.facts), subjects: Number(options.subjects) };
if (size.facts % 5000 !== 0 || size.subjects % 100 !== 0)
  throw new Error("--facts takes a multiple of 5,000, and --subjects of 100");

const FLOOR = ["--import", "tsx", fileURLToPath(new URL("floor.ts", import.meta.url))];

const directory = mkdtempSync(join(tmpdir(), "sensus-bench-"));

function diskBytes(path: string) {
  const database = new (loadSqlite())(path, { readonly: true });
  const bytes = database
    .prepare("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    .pluck()
    .get();
  database.close();
  return bytes as number;
}

async function bench(name: string, newDatabase: () => Promise<Variables>) {
  const env: Variables = { ...(await newDatabase()), SENSUS_API_KEY: KEY };
  const servers = await Promise.all([
    startServer({ env: await newDatabase() }, FLOOR),
    startServer({ env }),
    startServer({ env: await newDatabase() }, FLOOR),
    startServer({ env: { ...env, ...(await newDatabase()) } }),
  ]);
  const [floor, url, secondFloor, bare] = servers.map((server) => server.url);
  const putRule = (server: string, rule: object) =>
    post(`${server}/v1/signal-rules`, JSON.stringify({ tenant_id: "default", rule }));
  try {
    for (const server of [url, bare]) await putRule(server, RULE);
    for (const rule of builtInRules()) await putRule(bare, { ...rule, enabled: false });
    const { stored, ingestRate } = await benchIngest(
      name,
      { floor, sensus: url },
      { floor: secondFloor, sensus: bare },
      size,
    );
    if (env.SENSUS_DB_PATH)
      console.log(`\n${name}: ${count(diskBytes(env.SENSUS_DB_PATH) / stored)} bytes of disk a fact`);
    if (!options.skip?.includes("tools")) await benchTools(name, url, env, size);
    if (!options.skip?.includes("ledger"))
      await benchLedger(name, { url, env, newDatabase, directory, ingestRate, ...size });
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

async function benchPostgres() {
  const cluster = await startCluster({ durable: true });
  if (!cluster) return console.log("\nSkipped PostgreSQL: its server programs are not installed.");
  await bench("PostgreSQL", async () => ({ SENSUS_DATABASE_URL: await newSchema(cluster.url) })).finally(cluster.stop);
}

console.log(`Node ${process.version}, ${cpus().length} cores (${cpus()[0]?.model})`);
try {
  if (!options.skip?.includes("sqlite"))
    await bench("SQLite", async () => ({ SENSUS_DB_PATH: join(directory, `${crypto.randomUUID()}.db`) }));
  if (!options.skip?.includes("postgres")) await benchPostgres();
  if (!options.skip?.includes("connectors")) await benchConnectors(directory);
  if (!options.skip?.includes("briefing")) await benchBriefing();
  if (!options.skip?.includes("detection")) await benchDetection();
} finally {
  rmSync(directory, { recursive: true });
}
