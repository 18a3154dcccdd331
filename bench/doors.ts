import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { operator, Runtime } from "../dist/index.js";
import { times } from "../test/support/facts.js";
import { sensus } from "../test/support/program.js";
import { busyWeeks } from "../test/support/stand-ins/company.js";
import { repository } from "../test/support/stand-ins/forge.js";
import { GitLab } from "../test/support/stand-ins/gitlab.js";
import { type Backend, databaseIn, serving } from "./backend.js";
import { BATCH, percentile, post, timed } from "./client.js";
import { count, milliseconds } from "./report.js";
import { workload } from "./workload.js";

const FACTS = 30_000;
const SINGLES = 1000;
const HOOKS = 500;
const SECRET = "benchmark-hook-secret";

function row(label: string, each: number, spent: number[]) {
  const total = spent.reduce((sum, ms) => sum + ms, 0);
  return [label, count((1000 * each * spent.length) / total), milliseconds(percentile(spent, 95))];
}

async function inTurn<Item>(items: Item[], send: (item: Item) => Promise<unknown>) {
  const spent: number[] = [];
  for (const item of items) spent.push(await timed(() => send(item)));
  return spent;
}

async function library(backend: Backend) {
  const runtime = await Runtime.open({ database: databaseIn(await backend.newDatabase()) });
  const next = workload(3, 2000);
  const ingest = async (label: string, total: number, each: number) => {
    const groups = times(total / each, () => times(each, () => JSON.parse(next())));
    return row(label, each, await inTurn(groups, (facts) => runtime.ingest(operator("default"), facts)));
  };
  const rows = [
    await ingest("Library, batches of 1,000", FACTS, BATCH),
    await ingest("Library, one at a time", SINGLES, 1),
  ];
  await runtime.close();
  return rows;
}

async function command(backend: Backend, facts: number) {
  const [file, next] = [join(backend.directory, "facts.jsonl"), workload(4, 2000)];
  writeFileSync(file, times(facts, () => next()).join("\n"));
  const spent = await inTurn([await backend.newDatabase()], async (env) => {
    const { code, stderr } = await sensus(["ingest", file], { env });
    if (code !== 0) throw new Error(stderr);
  });
  return row(`\`sensus ingest\` of ${count(facts)} facts, with its start`, facts, spent);
}

function hooks(backend: Backend) {
  const config = join(backend.directory, "hooks.yaml");
  writeFileSync(config, JSON.stringify({ connections: { acme: { type: "gitlab", webhook_secret_env: "SECRET" } } }));
  const repo = repository(1, "acme/api", { changes: busyWeeks(Date.now(), 85, 1) });
  const gitlab = new GitLab([repo]);
  const deliveries = repo.changes.flatMap((change) => gitlab.hooks(repo, change)).slice(0, HOOKS);
  return serving(
    backend,
    async ({ url }) => {
      const spent = await inTurn(deliveries, async ({ body, headers }) => {
        const reply = await post(`${url}/hooks/acme`, JSON.stringify(body), { ...headers, "x-gitlab-token": SECRET });
        if (!reply.includes("delivered")) throw new Error(reply);
      });
      return row("GitLab hooks, one at a time", 1, spent);
    },
    { SENSUS_CONFIG: config, SECRET },
  );
}

/** The ways in besides the HTTP API, each on a new database. */
export async function benchDoors(backend: Backend) {
  const rows = [
    ...(await library(backend)),
    await command(backend, 10),
    await command(backend, FACTS),
    await hooks(backend),
  ];
  return { title: "Other ways in", header: ["Interface", "Facts or hooks a second", "Milliseconds a call, p95"], rows };
}
