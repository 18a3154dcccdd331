import { fileURLToPath } from "node:url";
import { builtInRules } from "../src/packs/index.js";
import { startServer } from "../test/support/program.js";
import { type Backend, serving, settled } from "./backend.js";
import { putRule } from "./client.js";
import { benchDoors } from "./doors.js";
import { benchIngest } from "./ingest.js";
import { benchLedger } from "./ledger.js";
import { benchTools } from "./tools.js";
import { RULE } from "./workload.js";

const SIZE = { facts: 100_000, subjects: 2000 };
const FLOOR = ["--import", "tsx", fileURLToPath(new URL("floor.ts", import.meta.url))];

async function againstFloor(backend: Backend, url: string, bare: string) {
  const floors = await Promise.all([0, 1].map(async () => startServer({ env: await backend.newDatabase() }, FLOOR)));
  for (const server of [url, bare]) await putRule(server, RULE);
  for (const rule of builtInRules()) await putRule(bare, { ...rule, enabled: false });
  return benchIngest({ floor: floors[0].url, sensus: url }, { floor: floors[1].url, sensus: bare }, SIZE).finally(() =>
    Promise.all(floors.map((floor) => floor.stop())),
  );
}

/** Ingest against the floor, and then every interface on the database that this leaves. */
export function benchEveryday(backend: Backend) {
  return serving(backend, async ({ url, env }) => {
    const { table, ingestRate } = await serving(backend, (bare) => againstFloor(backend, url, bare.url));
    await settled(env);
    return [
      table,
      await benchDoors(backend),
      await benchTools(url, env, SIZE.facts),
      ...(await benchLedger({ ...backend, ...SIZE, url, env, ingestRate })),
    ];
  });
}
