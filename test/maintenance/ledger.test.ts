import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { raw } from "../../src/db/sql.js";
import { loadSqlite } from "../../src/db/sqlite-binding.js";
import { operator } from "../../src/index.js";
import { runSql } from "../support/cluster.js";
import { newOtherDatabase, newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { above, change, correction, entity, event, RESTRICTED, sample, state, times } from "../support/facts.js";
import { sensus, variablesFor } from "../support/program.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const pr = change("pr");

const execute = ({ runtime }: World, text: string) =>
  runtime.database.write(async (transaction) => transaction.script(text));
const select = ({ runtime }: World, text: string) => runtime.database.read((snapshot) => snapshot.all<any>(raw(text)));

onBothDatabases((newDatabase) => {
  test("verify finds each kind of damage and changes nothing; rebuild mends it and is no news", async () => {
    const world = await World.open(newDatabase());
    const env = variablesFor(world.database);
    await world.putRule(above(7));
    await world.send(entity(pr, { name: "Retry" }), sample(pr, 9));
    const [signals, { meta }] = [await world.signals(), await world.call("observe")];
    expect(await sensus(["verify"], { env })).toMatchObject({
      code: 0,
      stdout: "The projections match a replay of 4 log entries.\n",
    });
    await execute(
      world,
      `UPDATE claims SET value = '"Wrong"' WHERE slot = 1; DELETE FROM signals; INSERT INTO guards VALUES (1, 0, 99, 1, 1)`,
    );
    for (const _ of [1, 2]) {
      const { code, stdout } = await sensus(["verify"], { env });
      expect([code, stdout.split("\n").slice(0, 3)]).toEqual([
        1,
        [
          "claims: 0 rows missing, 0 extra, 1 changed",
          "signals: 1 rows missing, 0 extra, 0 changed",
          "guards: 0 rows missing, 1 extra, 0 changed",
        ],
      ]);
    }
    expect((await sensus(["rebuild"], { env })).code).toBe(0);
    expect([await world.signals(), (await world.call("inspect", { entity: pr })).entity.name]).toEqual([
      signals,
      "Retry",
    ]);
    expect(await world.call("observe", { since: meta.watermark })).toMatchObject({
      quiet: true,
      meta: { watermark: meta.watermark },
    });
    expect(
      await select(world, "SELECT DISTINCT generation FROM claims UNION SELECT generation FROM guards"),
    ).toHaveLength(1);
  });

  test("writes and whole reads go on while another process rebuilds", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const facts = times(20_000, (n) => state(change(`c${n % 100}`), "n", n, { minute: n }));
    await world.send(facts);
    let isDone = false;
    const rebuilding = sensus(["rebuild"], { env: variablesFor(world.database) }).finally(() => {
      isDone = true;
    });
    let meanwhile = 0;
    for (let n = 1; !isDone; n++) {
      await world.send(sample(pr, n % 2 ? 9 : 1, { minute: n }), correction(facts[n]));
      expect(await world.ids({ limit: 200 })).toHaveLength(101);
      expect((await world.call("observe")).quiet).toBe(n % 2 === 0);
      if ((await select(world, "SELECT next_generation FROM tenants"))[0].next_generation > 0) meanwhile++;
    }
    expect([(await rebuilding).code, (await world.runtime.verify(AGENT)).differences]).toEqual([0, []]);
    expect(meanwhile).toBeGreaterThan(1);
  });

  test("a rebuild that was cut off harms nothing, and the next clears its rows", async () => {
    const world = await World.open(newDatabase());
    await world.send(times(5000, (n) => event(pr, "e", { minute: n })));
    await expect(world.runtime.rebuild(AGENT, (done) => expect(done).toBeLessThan(3000))).rejects.toThrow();
    await world.rebuild();
    expect(await select(world, "SELECT count(*) AS rows FROM history")).toEqual([{ rows: 5000 }]);
  });

  test("export and import move one tenant to the other database, open syncs and all", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.runtime.putSettings(AGENT, { default_access: { classification: "public" } });
    const source = { system: "gitlab", instance: "acme" };
    await world.runtime.startSync(AGENT, {
      tenant_id: "default",
      sync_id: "s",
      mode: "snapshot",
      source,
      authoritative_deletion: true,
    });
    await world.offer(
      [entity(pr, { attributes: JSON.parse('{"__proto__":1}') }), sample(pr, 9, RESTRICTED)],
      AGENT,
      "s",
    );
    await world.offer([entity(pr, { name: "Theirs" }, { tenant_id: "other" })], operator("other"));

    const [cwd, target] = [scratchDirectory(), await newOtherDatabase(world.database)];
    const copy = await World.open(target);
    expect(await copy.ids()).toEqual([]);
    expect((await sensus(["export", "backup.jsonl"], { cwd, env: variablesFor(world.database) })).stderr).toBe(
      "Exported 6 log entries.\n",
    );
    const text = readFileSync(join(cwd, "backup.jsonl"), "utf8");
    expect([text.includes("Theirs"), statSync(join(cwd, "backup.jsonl")).mode & 0o077]).toEqual([false, 0]);
    const asWindowsSavesIt = `\ufeff${text.replaceAll("\n", "\r\n\r\n")}`;
    expect((await sensus(["import", "-"], { env: variablesFor(target), input: asWindowsSavesIt })).stdout).toBe(
      "Imported 6 log entries.\n",
    );

    expect((await sensus(["export"], { env: variablesFor(target) })).stdout).toBe(text);
    expect(await copy.signals(CLEARED)).toEqual(await world.signals(CLEARED));
    expect((await copy.runtime.completeSync(AGENT, "s", { record_count: 2 })).status).toBe("completed");
    await expect(copy.import(text)).rejects.toMatchObject({
      code: "CONFLICT",
      message: expect.stringContaining("has a log already"),
    });
  });

  test("a cut-off or altered export is refused, and leaves nothing", async () => {
    const world = await World.open(newDatabase());
    await world.send(times(2100, (n) => state(pr, "n", n)));
    const text = await world.exported();
    const lines = text.trimEnd().split("\n");
    const copy = await World.open(newDatabase());
    const damaged: [string, string][] = [
      ["", "cut off"],
      [lines.slice(0, -1).join("\n"), "cut off"],
      [text.slice(0, -300), "line 2101: Not valid JSON"],
      [text.replace('"value":5}', '"value":6}'), "does not match its checksum"],
      [lines.toSpliced(5, 1).join("\n"), "line 6: it has entry 6 where 5 should be"],
      [text + lines[1], "goes on after its checksum"],
      [text.replace('"sensus_export":1', '"sensus_export":2'), "needs a newer Sensus"],
      [text.replace('"tenant_id":"default"', '"tenant_id":"other"'), "Set SENSUS_TENANT_ID"],
      [JSON.stringify(entity(pr)), "use sensus ingest"],
    ];
    for (const [input, message] of damaged) {
      await expect(copy.import(input)).rejects.toThrow(message);
      expect(
        await select(copy, "SELECT tenant FROM log UNION SELECT tenant FROM claims UNION SELECT id FROM tenants"),
      ).toEqual([]);
    }
    expect(await copy.import(text)).toBe(2100);
  });

  test("the manual's query brings an openSensus database over", async () => {
    const wrong = state(pr, "status", "wrong", { minute: 1 });
    const swept = entity(
      change("gone"),
      { lifecycle: "deleted" },
      { minute: 1, source: { system: "sensus-reconciliation", instance: "acme" } },
    );
    const facts = [
      entity(change("gone")),
      state(pr, "status", "open"),
      wrong,
      correction(wrong),
      swept,
      entity(change("theirs"), {}, { tenant_id: "other" }),
    ];
    const rows = facts.map((fact) => `('${JSON.stringify(fact)}', ${fact === wrong ? "'2026-05-04'" : "NULL"})`);
    const create = `CREATE TABLE observations (payload_json text, invalidated_at text); INSERT INTO observations VALUES ${rows}`;
    const manual = readFileSync(new URL("../../docs/backup.md", import.meta.url), "utf8");
    const [forSqlite, forPostgres] = Array.from(manual.matchAll(/"(\s*SELECT[^"]+)"/g), ([, query]) => query as string);
    const old = await newDatabase();
    if ("url" in old) await runSql(old.url, create);
    const found =
      "url" in old
        ? await runSql(old.url, forPostgres as string)
        : new (loadSqlite())(":memory:")
            .exec(create)
            .prepare(forSqlite as string)
            .all();
    const input = found
      .flatMap((row) => Object.values(row as object))
      .map((value) => (typeof value === "string" ? value : JSON.stringify(value)))
      .join("\n");

    const world = await World.open(newDatabase());
    expect((await sensus(["ingest", "-"], { env: variablesFor(world.database), input })).stdout).toBe(
      "3 accepted, 0 duplicates, 0 rejected\n",
    );
    expect(await world.items("query", { resource: "entity" })).toMatchObject([{ id: "pr", state: { status: "open" } }]);
  });
});

test("an export will not replace the database", async () => {
  const world = await World.open(newSqlite());
  await world.send(entity(pr));
  const env = variablesFor(world.database);
  for (const suffix of ["", "-wal"]) {
    expect(await sensus(["export", env.SENSUS_DB_PATH + suffix], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("is the database itself"),
    });
  }
  expect((await sensus(["verify"], { env })).code).toBe(0);
});

test("a backup or a check of a database that is not there fails", async () => {
  for (const command of ["export", "verify", "rebuild"]) {
    expect(await sensus([command], { env: variablesFor(await newSqlite()) })).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("There is no database at"),
    });
  }
});
