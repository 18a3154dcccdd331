import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { readKeys } from "../../src/identity/keys.js";
import { runSql } from "../support/cluster.js";
import { newSqlite, onBothDatabases, postgresUrl } from "../support/databases.js";
import { change, entity } from "../support/facts.js";
import { AGENT, CLEARED, holding, World } from "../support/world.js";

const RELEASES = readdirSync(new URL(".", import.meta.url)).filter((name) => /^\d/.test(name));
const source = { system: "gitlab", instance: "acme" };

async function expectWhole(world: World) {
  const { runtime } = world;
  expect((await runtime.verify(AGENT)).differences).toEqual([]);
  expect([await world.ids(), await world.ids({}, CLEARED), await world.ids({}, holding("team:security"))]).toEqual([
    ["payments", "pr", "api"],
    ["payments", "pr", "restricted", "api"],
    ["payments", "closed", "pr", "api"],
  ]);
  const { entity: pr, conflicts, state } = await world.call("inspect", { entity: "api!1" });
  expect([pr.name, conflicts.length, state[0].value]).toEqual(["Retry payments", 1, "open"]);
  expect((await world.call("get_evidence", { evidence: "https://example.com/1" })).resolution.capability).toBe(
    "gitlab.merge_request.read",
  );
  expect(await world.signals()).toMatchObject([
    { status: "acknowledged", acknowledgement: { note: "Known" }, change: { current: 9 } },
  ]);
  expect([await runtime.getSync(AGENT, "done"), await runtime.getSync(AGENT, "open")]).toMatchObject([
    { deleted_entity_count: 1 },
    { actual_record_count: 1 },
  ]);
  expect((await runtime.readCheckpoints(AGENT, { source })).checkpoints).toEqual([{ key: "cursor", value: 7 }]);
  await runtime.settle("default");
  expect(
    await world.send(
      entity(change("erased"), {}, { observation_id: "erased" }),
      entity(change("new"), {}, { observation_id: "new" }),
    ),
  ).toMatchObject([{ status: "duplicate" }, { status: "accepted" }]);

  expect((await world.signals()).map(({ type }) => type).sort()).toEqual([
    "sensus.source_stale",
    "software.review_overdue",
    "wait.long",
  ]);
}

async function expectWholeDatabase(world: World) {
  expect([
    await world.runtime.database.read(readKeys),
    (await world.runtime.auditTrail(AGENT, 0)).length,
  ]).toMatchObject([[{ name: "agent" }], 6]);
  await expectWhole(world);
}

describe.for(RELEASES)("what %s stored", (release) => {
  const saved = (name: string) => gunzipSync(readFileSync(new URL(`${release}/${name}.gz`, import.meta.url)));

  test("a SQLite file opens whole", async () => {
    const database = await newSqlite();
    writeFileSync(database.path, saved("sensus.db"));
    await expectWholeDatabase(await World.open(database));
  });

  test.skipIf(!postgresUrl)("a PostgreSQL database opens whole", async () => {
    const schema = `r${crypto.randomUUID().replaceAll("-", "")}`;
    await runSql(
      postgresUrl as string,
      saved("postgres.sql")
        .toString()
        .replaceAll(/\breleased\b/g, schema),
    );
    await expectWholeDatabase(await World.open({ url: `${postgresUrl}?options=-c%20search_path%3D${schema}` }));
  });

  onBothDatabases((newDatabase) => {
    test("an export imports whole", async () => {
      const world = await World.open(newDatabase());
      await world.import(saved("export.jsonl").toString());
      await expectWhole(world);
    });
  });
});
