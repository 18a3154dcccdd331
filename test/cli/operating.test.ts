import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test, vi } from "vitest";
import { unavailable } from "../../src/db/driver.js";
import { runSql } from "../support/cluster.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { above, change, entity, sample } from "../support/facts.js";
import { serve } from "../support/http.js";
import { PROGRAM, sensus, variablesFor } from "../support/program.js";
import { AGENT, World } from "../support/world.js";

const NOTHING_THERE = /There is no database at .*nothing to look at/;

test.for([
  "observe",
  "query entity --json",
  "wake --name n -- true",
  "apply --dry-run",
  "rules backtest",
  "doctor",
  "export out.jsonl",
  "keys list",
  "audit",
  "erase --observation o",
])("sensus %s in the wrong folder says so, fails and creates nothing", async (command) => {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "sensus.yaml"), "{}");
  const { code, stdout, stderr } = await sensus(command.split(" "), { cwd, env: { XDG_STATE_HOME: cwd } });
  expect([code, stdout + stderr, readdirSync(cwd)]).toEqual([1, expect.stringMatching(NOTHING_THERE), ["sensus.yaml"]]);
});

onBothDatabases((newDatabase) => {
  test("sensus mcp starts without a database, leaves an empty one empty, and picks it up once it is made", async () => {
    const location = await newDatabase();
    const mcp = new Client({ name: "test", version: "1" });
    const env = variablesFor(location);
    await mcp.connect(
      new StdioClientTransport({ command: process.execPath, args: [PROGRAM, "mcp"], env, stderr: "ignore" }),
    );
    onTestFinished(() => mcp.close());
    const call = () => mcp.callTool({ name: "query", arguments: { resource: "entity" } });
    const refusal = { isError: true, content: [{ text: expect.stringMatching(NOTHING_THERE) }] };
    expect([(await mcp.listTools()).tools.length, await call()]).toMatchObject([6, refusal]);
    if ("path" in location) writeFileSync(location.path, "", { flag: "wx" });
    else expect(await runSql(location.url, "SELECT 1 FROM pg_tables WHERE schemaname = current_schema()")).toEqual([]);
    expect(await call()).toMatchObject(refusal);
    await (await World.open(location)).send(entity(change("found")));
    for (const answer of await Promise.all([call(), call()])) expect(JSON.stringify(answer)).toContain("found");
  });

  test("doctor names a watermark in the future, and what it means", async () => {
    const world = await World.open(newDatabase());
    const doctor = async () => (await sensus(["doctor"], { env: variablesFor(world.database) })).stdout;
    world.now = Date.now() * 1000;
    await world.send(entity(change("a")));
    expect(await doctor()).not.toContain("clock:");
    world.wait(30 * 86_400);
    await world.send(entity(change("b")));
    const day = new Date(world.now / 1000).toISOString().slice(0, 10);
    expect(await doctor()).toMatch(
      new RegExp(`warning +clock: The watermark is ${day}.*in the future.*returns too much`),
    );
  });
});

test.for(["the database", "a server"])("sensus erase, against %s, takes a subject or an observation", async (where) => {
  const world = await World.open(newSqlite());
  const target = where === "a server" ? ["--url", (await serve(world)).url] : [];
  const env = where === "a server" ? { SENSUS_API_KEY: "key" } : variablesFor(world.database);
  const erase = (...args: string[]) => sensus(["erase", ...target, ...args], { env });
  await world.send(["a", "b:1", "c", "kept"].map((id) => entity(change(id), {}, { observation_id: id })));
  expect((await erase("--observation", "a")).stdout).toBe("Erased 1 fact, and blanked mentions in 0 others.\n");
  expect(JSON.parse((await erase("--subject", "software.change:b:1", "--json")).stdout)).toEqual({
    erased: 1,
    blanked: 0,
  });
  await erase("--subject", JSON.stringify(change("c")));
  expect(await erase("--subject", "kept")).toMatchObject({ code: 1, stderr: expect.stringContaining("type:id") });
  expect(await erase("--observation", "x")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("No observation"),
  });
  expect(await world.ids()).toEqual(["kept"]);
});

test("a scrub that fails is told to the eraser, stops no other work, and is tried again later", async () => {
  const world = await World.open(newSqlite());
  const { runtime } = world;
  await world.send(entity(change("secret")), sample(change("pr"), 9));
  const scrub = vi.spyOn(runtime.database, "scrub").mockRejectedValue(unavailable("disk I/O error"));
  await expect(runtime.erase(AGENT, { subject: change("secret") })).rejects.toThrow(
    "a full or failing disk keeps its bytes",
  );
  await runtime.settle("default");
  expect(scrub).toHaveBeenCalledTimes(1);
  world.wait(301);
  await world.putRule(above(7));
  expect([scrub.mock.calls.length, (await world.signals()).length]).toEqual([2, 1]);
  scrub.mockRestore();
  const later = vi.spyOn(runtime.database, "scrub");
  for (const seconds of [301, 301]) {
    world.wait(seconds);
    await runtime.settle("default");
  }
  expect(later.mock.settledResults).toEqual([{ type: "fulfilled", value: true }]);
});
