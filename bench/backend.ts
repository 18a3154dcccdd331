import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { Runtime } from "../dist/index.js";
import { loadSqlite } from "../src/db/sqlite-binding.js";
import { newSchema, runSql, startCluster } from "../test/support/cluster.js";
import { startServer, type Variables } from "../test/support/program.js";
import { KEY } from "./client.js";

export interface Backend {
  name: string;
  /** For files that may be deleted afterwards. */
  directory: string;
  newDatabase(): Promise<Variables>;
  stop?(): void;
}

export async function sqlite(directory: string): Promise<Backend> {
  const newDatabase = async () => ({ SENSUS_DB_PATH: join(directory, `${crypto.randomUUID()}.db`) });
  return { name: "SQLite", directory, newDatabase };
}

export async function postgres(directory: string): Promise<Backend | undefined> {
  const cluster = await startCluster({ durable: true });
  if (!cluster) return void console.log("\nSkipped PostgreSQL: its server programs are not installed.");
  const newDatabase = async () => ({ SENSUS_DATABASE_URL: await newSchema(cluster.url) });
  return { name: "PostgreSQL", directory, newDatabase, stop: cluster.stop };
}

export function databaseIn({ SENSUS_DB_PATH: path, SENSUS_DATABASE_URL: url }: Variables) {
  return path ? { path } : { url };
}

export interface Served {
  url: string;
  env: Variables;
  pid: number;
}

/** Runs `work` against `sensus serve` on a new database. */
export async function serving<Result>(
  backend: Backend,
  work: (server: Served) => Promise<Result>,
  variables: Variables = {},
) {
  const env = { ...(await backend.newDatabase()), SENSUS_API_KEY: KEY, ...variables };
  const { url, pid, stop } = await startServer({ env });
  return work({ url, env, pid }).finally(stop);
}

export async function diskBytes({ SENSUS_DB_PATH: path, SENSUS_DATABASE_URL: url }: Variables): Promise<number> {
  if (!path) {
    const [{ bytes }] = await runSql(
      url,
      "SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace",
    );
    return Number(bytes);
  }
  const database = new (loadSqlite())(path, { readonly: true });
  const bytes = database
    .prepare("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    .pluck()
    .get();
  database.close();
  return bytes as number;
}

export function residentMegabytes(pid: number) {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;
}

/** Finishes the judging that old facts leave due, which would otherwise be timed along with the reads. */
export async function settled(env: Variables) {
  const runtime = await Runtime.open({ database: databaseIn(env) });
  await runtime.settle("default").finally(() => runtime.close());
}
