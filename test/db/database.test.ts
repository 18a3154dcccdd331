import { readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { MIGRATIONS, migrate } from "../../src/db/migrate.js";
import { openDatabase } from "../../src/db/open.js";
import { raw } from "../../src/db/sql.js";
import { loadSqlite } from "../../src/db/sqlite-binding.js";
import { freePort, runSql } from "../support/cluster.js";
import { type Location, newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { change, entity, times } from "../support/facts.js";
import { AGENT, World } from "../support/world.js";

async function execute(location: Location, text: string) {
  if ("url" in location) await runSql(location.url, text);
  else new (loadSqlite())(location.path).exec(text).close();
}

async function open(location: Location) {
  const database = await openDatabase(location);
  onTestFinished(() => database.close());
  return database;
}

onBothDatabases((newDatabase) => {
  test("starts that race migrate once", async () => {
    const location = await newDatabase();
    const [database] = await Promise.all(times(4, () => open(location)));
    expect(await database?.read((snapshot) => snapshot.all(raw("SELECT version FROM sensus_migrations")))).toEqual(
      MIGRATIONS.map((_, index) => ({ version: index + 1 })),
    );
  });

  test("a statement that is issued after its transaction has failed does nothing", async () => {
    const database = await open(await newDatabase());
    await database.write(async (transaction) => transaction.script("CREATE TABLE late (n integer)"));
    let ended: any;
    const failing = database.write(async (transaction) => {
      ended = transaction;
      throw new Error("failed");
    });
    await expect(failing).rejects.toThrow("failed");
    ended.run(raw("INSERT INTO late VALUES (1)"));
    await expect(ended.all(raw("SELECT 1"))).rejects.toThrow();
    expect(await database.write((transaction) => transaction.all(raw("SELECT n FROM late")))).toEqual([]);
  });

  test("a failed migration leaves nothing, a good one keeps the data, and an older program then refuses it", async () => {
    const location = await newDatabase();
    const world = await World.open(location);
    await world.send(entity(change("pr")));
    const { database } = world.runtime;
    const second = () => "CREATE TABLE later (n integer)";
    await expect(migrate(database, [...MIGRATIONS, second, () => "NOT SQL"])).rejects.toThrow(/syntax/);
    await migrate(database, [...MIGRATIONS, second]);
    await migrate(database, [...MIGRATIONS, second]);
    expect(await world.ids()).toEqual(["pr"]);
    await expect(openDatabase(location)).rejects.toThrow(
      `it has format version ${MIGRATIONS.length + 1}, and this program knows up to ${MIGRATIONS.length}`,
    );
  });

  test("another program's database is refused untouched", async () => {
    const location = await newDatabase();
    await execute(location, "CREATE TABLE observations (payload_json text)");
    const bytes = () => "path" in location && readFileSync(location.path);
    const before = bytes();
    await expect(openDatabase(location)).rejects.toThrow(
      "it is not a Sensus database (it has the tables observations)",
    );
    expect(bytes()).toEqual(before);
  });

  test("a request that breaks the shared transaction fails alone, and leaves no id behind", async () => {
    const location = await newDatabase();
    const world = await World.open(location);
    await execute(location, "CREATE UNIQUE INDEX trap ON subjects (type) WHERE type = 'trap'");
    const poison = ["a", "b"].map((id) => entity({ type: "trap", id }, {}, { access: { allow: ["x"] } }));
    const requests = [[entity(change("before"))], poison, [entity(change("after"))]];
    const settled = await Promise.allSettled(requests.map((facts) => world.runtime.ingest(AGENT, facts)));
    expect(settled.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    await world.send(entity({ type: "trap", id: "a" }));
    expect(await world.ids()).toEqual(["after", "before", "a"]);
  });

  test("a commit waits for the disk", async () => {
    const location = await newDatabase();
    const query =
      "path" in location
        ? "SELECT synchronous AS setting FROM pragma_synchronous"
        : "SELECT current_setting('synchronous_commit') AS setting";
    const rows = await (await open(location)).write((transaction) => transaction.all(raw(query)));
    expect(rows).toEqual([{ setting: "path" in location ? 2 : "on" }]);
  });
});

test("a new SQLite file is its owner's alone, and a file that is no database is named", async () => {
  const location = await newSqlite();
  await open(location);
  expect(statSync(location.path).mode & 0o077).toBe(0);
  const other = await newSqlite();
  writeFileSync(other.path, "just some text ".repeat(100));
  await expect(openDatabase(other)).rejects.toThrow(`Cannot open the database ${other.path}: file is not a database`);
});

test("a PostgreSQL that is down is named without its password", async () => {
  const port = await freePort();
  const failure = await openDatabase({ url: `postgres://me:hunter2@127.0.0.1:${port}/sensus` }).catch(
    (error) => error.message,
  );
  expect(failure).toBe(
    `Cannot open the database postgres://127.0.0.1:${port}/sensus: connect ECONNREFUSED 127.0.0.1:${port}`,
  );
});

test("a relative SQLite path keeps its meaning when the working directory changes", async () => {
  const [home, before] = [scratchDirectory(), process.cwd()];
  process.chdir(home);
  const world = await World.open({ path: "sensus.db" }).finally(() => process.chdir(before));
  await world.send(entity(change("c1")));
  // At once, so that each needs a connection of its own.
  expect(await Promise.all([world.ids(), world.ids(), world.ids()])).toEqual([["c1"], ["c1"], ["c1"]]);
});
