import { existsSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { startCluster } from "./cluster.js";
import { RECORDED_PAYLOADS } from "./gitlab.js";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl: string | undefined;
  }
}

export default async function setup(project: TestProject) {
  const cluster = await startCluster({ durable: false });
  if (!cluster && process.env.CI) throw new Error("PostgreSQL is not installed, and CI may not skip its tests.");
  project.provide("postgresUrl", cluster?.url);
  return () => {
    cluster?.stop();
    if (!cluster) console.log("Skipped the PostgreSQL tests: `pg_config --bindir` names no server programs.");
    if (!existsSync(RECORDED_PAYLOADS))
      console.log("Skipped the recorded vendor payloads: they are not on this machine.");
  };
}
