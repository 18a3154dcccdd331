import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { raw } from "../../src/db/sql.js";
import { openUnwritableSqlite } from "../../src/db/sqlite.js";
import { runSql } from "../support/cluster.js";
import { newPostgres, newSqlite, postgresUrl, scratchDirectory } from "../support/databases.js";
import { CAN_MOUNT, onSmallDisk } from "../support/disks.js";
import { change, entity, times } from "../support/facts.js";
import { sensus } from "../support/program.js";
import { World } from "../support/world.js";

const RELEASES = new URL("../releases/", import.meta.url);
const facts = (count: number) => times(count, (n) => entity(change(`c${n}`), {}, { observation_id: `o${n}` }));

/** The files that a process leaves when it is killed, with all its facts still in the write-ahead log. */
async function crashed(cwd: string, count = 20) {
  const location = await newSqlite();
  const world = await World.open(location);
  world.now = Date.now() * 1000;
  await world.send(facts(count));
  await world.runtime.settle("default");
  const exported = await world.exported();
  for (const suffix of ["", "-wal", "-shm"]) copyFileSync(location.path + suffix, join(cwd, `sensus.db${suffix}`));
  return { world, location, exported };
}

test("a copy of the main file alone has every fact once writes pause, also those of a process that has gone", async () => {
  const location = await newSqlite();
  await (await World.open(location)).restart();
  const file = join(scratchDirectory(), "facts.jsonl");
  writeFileSync(file, JSON.stringify(facts(5000)));
  expect((await sensus(["ingest", file], { env: { SENSUS_DB_PATH: location.path } })).code).toBe(0);
  await vi.waitFor(
    async () => {
      const copy = await newSqlite();
      copyFileSync(location.path, copy.path);
      expect((await (await World.open(copy)).exported()).match(/"observation_id"/g)).toHaveLength(5000);
    },
    { timeout: 20_000, interval: 1000 },
  );
});

test("a read that cannot lock writers out fails once the file has changed", async () => {
  const location = await newSqlite();
  const world = await World.open(location);
  await world.restart();
  const database = openUnwritableSqlite(location.path);
  const count = () => database.read((snapshot) => snapshot.all(raw("SELECT count(*) AS n FROM log")));
  expect(await count()).toEqual([{ n: 0 }]);
  await world.send(facts(1));
  await expect(count()).rejects.toThrow("was changed while it was being read");
  await database.close();
});

test.skipIf(!postgresUrl)("a read-only PostgreSQL of format 1 is exported as it is", async () => {
  const { url } = await newPostgres();
  const world = await World.open({ url });
  await world.send(facts(3));
  const exported = await world.exported();
  await runSql(
    url,
    "ALTER TABLE tenants DROP clock_at, DROP judged_with; DELETE FROM sensus_migrations WHERE version > 1",
  );
  const env = { SENSUS_DATABASE_URL: url + encodeURIComponent(" -c default_transaction_read_only=on") };
  expect(await sensus(["export"], { env })).toMatchObject({ code: 0, stdout: exported });
});

describe.skipIf(!CAN_MOUNT).for([
  ["read-only", "protect"],
  ["full", "fill"],
])("on a %s disk", ([, spoil]) => {
  test.for([
    ["a killed server's files", "sensus.db*"],
    ["a backup without the log's index", "sensus.db sensus.db-wal"],
  ])("%s are exported whole", async ([, files]) => {
    const cwd = scratchDirectory();
    const { exported } = await crashed(cwd);
    expect((await onSmallDisk(cwd, 8, `cp ${files} disk; ${spoil}; sensus export`)).stdout).toBe(exported);
  });

  test("a closed database is exported, verified and read", async () => {
    const cwd = scratchDirectory();
    const { world, location, exported } = await crashed(cwd);
    await world.restart();
    copyFileSync(location.path, join(cwd, "sensus.db"));
    const { stdout } = await onSmallDisk(
      cwd,
      8,
      `cp sensus.db disk; ${spoil}; sensus export out.jsonl; sensus verify; sensus inspect c7 --json`,
    );
    expect(readFileSync(join(cwd, "out.jsonl"), "utf8")).toBe(exported);
    expect(stdout).toMatch(/^The projections match.*\n.*"id": ?"c7"/s);
  });

  test.for(readdirSync(RELEASES).filter((name) => /^\d/.test(name)))(
    "a file of %s is exported whole, and gives no briefing while work is due",
    async (release) => {
      const cwd = scratchDirectory();
      writeFileSync(join(cwd, "sensus.db"), gunzipSync(readFileSync(new URL(`${release}/sensus.db.gz`, RELEASES))));
      const { stdout, stderr } = await onSmallDisk(
        cwd,
        8,
        `cp sensus.db disk; ${spoil}; sensus export; ! sensus observe`,
      );
      expect(stdout).toBe((await sensus(["export"], { cwd, env: { SENSUS_DB_PATH: "sensus.db" } })).stdout);
      expect([stdout, stderr]).toEqual([
        expect.stringContaining("sha256"),
        expect.stringContaining("the work that is due cannot be done"),
      ]);
    },
  );
});

test.skipIf(!CAN_MOUNT)("an erasure is refused first without room, and works with the room that it named", async () => {
  const cwd = scratchDirectory();
  const { world, location } = await crashed(cwd, 5000);
  await world.restart();
  copyFileSync(location.path, join(cwd, "sensus.db"));
  const { stdout } = await onSmallDisk(
    cwd,
    32,
    `cp sensus.db disk; fill; truncate -s -1MB disk/filler
    sensus erase --observation o7 2> refusal || cat refusal
    sensus inspect c7 > /dev/null
    truncate -s -$(($(sed 's/.*needs \\([0-9]*\\) MB.*/\\1/' refusal) - 1))MB disk/filler; truncate -s -64KB disk/filler
    sensus erase --observation o7`,
  );
  expect(stdout).toMatch(/needs \d+ MB free on its disk, and there is 0 MB.*\nErased 1 fact,/);
});
