import { existsSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { CHROMIUM } from "./chromium.js";
import { PGBOUNCER, startCluster } from "./cluster.js";
import { CAN_MOUNT } from "./disks.js";
import { RECORDED_PAYLOADS } from "./gitlab.js";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl: string | undefined;
  }
}

export default async function setup(project: TestProject) {
  const cluster = await startCluster({ durable: false });
  if (!cluster && process.env.CI) throw new Error("PostgreSQL is not installed, and CI may not skip its tests.");
  if (!CHROMIUM && process.env.CI)
    throw new Error("Chromium is not installed, and CI may not skip the console's tests.");
  if (!PGBOUNCER && process.env.CI) throw new Error("PgBouncer is not installed, and CI may not skip its tests.");
  project.provide("postgresUrl", cluster?.url);
  return () => {
    cluster?.stop();
    if (!cluster) console.log("Skipped the PostgreSQL tests: `pg_config --bindir` names no server programs.");
    if (!PGBOUNCER) console.log("Skipped transaction pooling: `pgbouncer` is not installed.");
    if (!CAN_MOUNT) console.log("Skipped full and read-only disks: `unshare` cannot mount a tmpfs here.");
    if (!CHROMIUM)
      console.log("Skipped the console in a browser: `chromium` is not on the path, and CHROMIUM names none.");
    if (!existsSync(RECORDED_PAYLOADS))
      console.log("Skipped the recorded vendor payloads: they are not on this machine.");
  };
}
