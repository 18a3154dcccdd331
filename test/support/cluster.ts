import { execFile, execFileSync, spawnSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";

export function freePort(): Promise<number> {
  return new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address() as { port: number };
      server.close(() => resolve(port));
    });
  });
}

function serverBinaries() {
  const directory = spawnSync("pg_config", ["--bindir"], { encoding: "utf8" }).stdout?.trim();
  return directory && existsSync(join(directory, "initdb")) ? directory : undefined;
}

/** Starts a throwaway PostgreSQL cluster on loopback from the system's binaries, if there are any. */
export async function startCluster({ durable }: { durable: boolean }) {
  const binaries = serverBinaries();
  if (!binaries) return undefined;
  const directory = mkdtempSync(join(tmpdir(), "sensus-pg-"));
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const owner = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (owner) chownSync(directory, owner.uid, owner.gid);
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(binaries, program), ["-D", join(directory, "data"), ...args], {
      ...owner,
      cwd: directory,
      stdio: "pipe",
    });
  const port = await freePort();
  // Where it can be had, a collation that does not sort bytewise, as in most installations.
  const hasIcu = execFileSync(join(binaries, "initdb"), ["--help"]).includes("--icu-locale");
  const collation = hasIcu ? ["--locale-provider=icu", "--icu-locale=en"] : [];
  run("initdb", "--username=sensus", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync", ...collation);
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -k ${directory} -c max_connections=200 -c fsync=${durable}`;
  const start = ["--wait", "--log", join(directory, "log"), "-o", settings, "start"];
  run("pg_ctl", ...start);
  // Without blocking, so that a test's load goes on meanwhile.
  const control = (...args: string[]) =>
    promisify(execFile)(join(binaries, "pg_ctl"), ["-D", join(directory, "data"), ...args], {
      ...owner,
      cwd: directory,
    });
  return {
    halt: (mode: string) => control(`--mode=${mode}`, "stop"),
    resume: () => control(...start),
    url: `postgres://sensus@127.0.0.1:${port}/postgres`,
    stop() {
      run("pg_ctl", "--mode=immediate", "stop");
      rmSync(directory, { recursive: true });
    },
  };
}

export async function runSql(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** An empty schema, which is much quicker to make than a database. */
export async function newSchema(clusterUrl: string) {
  const name = `s${crypto.randomUUID().replaceAll("-", "")}`;
  await runSql(clusterUrl, `CREATE SCHEMA ${name}`);
  return `${clusterUrl}?options=${encodeURIComponent(`-c search_path=${name}`)}`;
}
