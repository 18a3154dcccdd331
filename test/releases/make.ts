// Run `npx tsx test/releases/make.ts` at a release that changes a format. Never change the files of a released one.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { operator, Runtime } from "../../src/index.js";
import { VERSION } from "../../src/runtime/version.js";
import { runSql, startCluster } from "../support/cluster.js";
import {
  above,
  accessChanged,
  at,
  belongsTo,
  change,
  correction,
  entity,
  event,
  JIRA,
  ownedBy,
  RESTRICTED,
  repository,
  sample,
  state,
  team,
} from "../support/facts.js";

const folder = new URL(`${VERSION}/`, import.meta.url);
const save = (name: string, content: string | Buffer) =>
  writeFileSync(new URL(`${name}.gz`, folder), gzipSync(content, { level: 9 }));

/** One of everything that is stored. */
async function fill(database: any) {
  let now = Date.parse(at(60)) * 1000;
  const runtime = await Runtime.open({ database, clock: () => (now += 1000) });
  const caller = operator();
  const [pr, api, source] = [change("pr"), repository("api"), { system: "gitlab", instance: "acme" }];
  const wrong = sample(pr, 99, { minute: 2 });
  const sync = { tenant_id: "default", mode: "snapshot", authoritative_deletion: true, ...JIRA } as const;
  await runtime.putRule(caller, above(7));
  await runtime.putSettings(caller, { precedence: [{ field: "name", sources: ["gitlab"] }] });
  await runtime.ingest(caller, [
    entity(
      pr,
      { name: "Retry payments", attributes: { key: "api!1" } },
      {
        evidence: [
          {
            type: "source_record",
            ref: "https://example.com/1",
            resolver: { capability: "gitlab.merge_request.read" },
          },
        ],
      },
    ),
    entity(pr, { name: "Another name" }, { minute: 1, ...JIRA }),
    belongsTo(pr, api),
    ownedBy(api, team("payments")),
    state(pr, "software.change_status", "open"),
    event(pr, "software.review_requested"),
    sample(pr, 9),
    wrong,
    correction(wrong),
    entity(change("restricted"), {}, RESTRICTED),
    entity(change("closed")),
    accessChanged(change("closed"), { allow: ["team:security"] }),
    entity(change("swept"), {}, JIRA),
    entity(change("erased"), {}, { observation_id: "erased" }),
  ]);
  await runtime.startSync(caller, { ...sync, sync_id: "done" });
  await runtime.completeSync(caller, "done", { record_count: 0 });
  await runtime.startSync(caller, { ...sync, sync_id: "open" });
  await runtime.ingest(caller, [entity(pr, {}, JIRA)], "open");
  await runtime.erase(caller, { observation_id: "erased" });
  const { signals } = (await runtime.callTool(caller, "observe")) as any;
  await runtime.acknowledge(caller, signals[0].signal_id, { note: "Known" });
  await runtime.heartbeat(caller, { source, expect_every: "1h" });
  await runtime.writeCheckpoints(caller, { source, checkpoints: [{ key: "cursor", value: 7 }] });
  await runtime.createKey(caller, { name: "agent" });
  let exported = "";
  await runtime.exportLog(caller, async (chunks) => {
    for await (const chunk of chunks) exported += chunk;
  });
  await runtime.close();
  return exported;
}

mkdirSync(folder, { recursive: true });
const directory = mkdtempSync(join(tmpdir(), "sensus-release-"));
save("export.jsonl", await fill({ path: join(directory, "sensus.db") }));
save("sensus.db", readFileSync(join(directory, "sensus.db")));
rmSync(directory, { recursive: true });

const cluster = await startCluster({ durable: false });
if (!cluster) throw new Error("PostgreSQL is not installed.");
try {
  await runSql(cluster.url, "CREATE SCHEMA released");
  await fill({ url: `${cluster.url}?options=-c%20search_path%3Dreleased` });
  // Less the lines that only psql reads.
  save(
    "postgres.sql",
    execFileSync("pg_dump", ["--inserts", "--no-owner", "--schema=released", cluster.url], {
      encoding: "utf8",
    }).replace(/^\\.*\n/gm, ""),
  );
} finally {
  cluster.stop();
}
