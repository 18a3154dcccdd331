import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Backend, postgres, sqlite } from "./backend.js";
import { benchBriefing } from "./briefing.js";
import { benchConnectors } from "./connectors.js";
import { benchDetection } from "./detection/main.js";
import { benchEveryday } from "./everyday.js";
import { benchQuestions } from "./questions.js";
import { printSideBySide, type Table } from "./report.js";
import { benchScale } from "./scale.js";
import { benchShapes } from "./shapes.js";
import { benchSoak } from "./soak.js";
import { benchTurns } from "./turns.js";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    database: { type: "string", multiple: true, default: ["sqlite", "postgres"] },
    facts: { type: "string", default: "1000000" },
    minutes: { type: "string", default: "10" },
  },
});
const facts = Number(options.facts);
if (!(facts > 0) || facts % 500_000 !== 0) throw new Error("--facts takes a multiple of 500,000");

function chosen<Value>(kind: string, all: Record<string, Value>, names: string[]) {
  const unknown = names.find((name) => !Object.hasOwn(all, name));
  if (unknown) throw new Error(`There is no ${kind} ${unknown}. There are: ${Object.keys(all).join(", ")}`);
  return (names.length > 0 ? names : Object.keys(all)).map((name) => all[name]);
}

function onEachDatabase(measure: (backend: Backend) => Promise<Table[]>) {
  return async (directory: string) => {
    const results = new Map<string, Table[]>();
    for (const start of chosen("database", { sqlite, postgres }, options.database)) {
      const backend = await start(directory);
      if (backend) results.set(backend.name, await measure(backend).finally(backend.stop));
    }
    const all = [...results.values()];
    for (const index of all[0]?.keys() ?? [])
      printSideBySide(
        [...results.keys()],
        all.map((tables) => tables[index]),
      );
  };
}

const PARTS: Record<string, (directory: string) => Promise<unknown>> = {
  everyday: onEachDatabase(benchEveryday),
  scale: onEachDatabase((backend) => benchScale(backend, facts)),
  questions: onEachDatabase((backend) => benchQuestions(backend, facts)),
  shapes: onEachDatabase(benchShapes),
  soak: onEachDatabase((backend) => benchSoak(backend, Number(options.minutes))),
  connectors: benchConnectors,
  briefing: benchBriefing,
  turns: benchTurns,
  detection: benchDetection,
};

console.log(`Node ${process.version}, ${cpus().length} cores (${cpus()[0]?.model})`);
for (const part of chosen("part", PARTS, positionals)) {
  const directory = mkdtempSync(join(tmpdir(), "sensus-bench-"));
  await part(directory).finally(() => rmSync(directory, { recursive: true }));
}
