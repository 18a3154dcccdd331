import { mkdtempSync, rmSync, statSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { newSchema, startCluster } from "../test/support/cluster.js";
import { startServer, type Variables } from "../test/support/program.js";
import { KEY, post } from "./client.js";
import { benchIngest } from "./ingest.js";
import { count } from "./report.js";
import { benchTools } from "./tools.js";
import { RULE } from "./workload.js";

const { values: options } = parseArgs({
  options: {
    facts: { type: "string", default: "100000" },
    subjects: { type: "string", default: "2000" },
    database: { type: "string" },
    "ingest-only": { type: "boolean" },
  },
});
const size = { facts: Number(options.facts), subjects: Number(options.subjects) };
if (size.facts % 5000 !== 0 || size.subjects % 100 !== 0)
  throw new Error("--facts takes a multiple of 5,000, and --subjects of 100");

const FLOOR = ["--import", "tsx", fileURLToPath(new URL("floor.ts", import.meta.url))];

async function bench(name: string, newDatabase: () => Promise<Variables>) {
  const env = { ...(await newDatabase()), SENSUS_API_KEY: KEY };
  const servers = await Promise.all([startServer({ env: await newDatabase() }, FLOOR), startServer({ env })]);
  const [floor, sensus] = servers;
  let facts: number;
  try {
    await post(`${sensus.url}/v1/signal-rules`, JSON.stringify({ tenant_id: "default", rule: RULE }));
    facts = await benchIngest(name, { floor: floor.url, sensus: sensus.url }, size);
    if (!options["ingest-only"]) await benchTools(name, sensus.url, env, size);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
  const path = (env as Variables).SENSUS_DB_PATH;
  if (path) console.log(`\n${name}: ${count(statSync(path).size / facts)} bytes of disk a fact`);
}

console.log(`Node ${process.version}, ${cpus().length} cores (${cpus()[0]?.model})`);

if (options.database !== "postgres") {
  const directory = mkdtempSync(join(tmpdir(), "sensus-bench-"));
  try {
    await bench("SQLite", async () => ({ SENSUS_DB_PATH: join(directory, `${crypto.randomUUID()}.db`) }));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

if (options.database !== "sqlite") {
  const cluster = await startCluster({ durable: true });
  if (!cluster) console.log("\nSkipped PostgreSQL: its server programs are not installed.");
  try {
    if (cluster) await bench("PostgreSQL", async () => ({ SENSUS_DATABASE_URL: await newSchema(cluster.url) }));
  } finally {
    cluster?.stop();
  }
}
