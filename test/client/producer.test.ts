import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { type Draft, Producer, SensusError } from "../../src/index.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import { times } from "../support/facts.js";
import { serve } from "../support/http.js";
import { launch } from "../support/program.js";
import { World } from "../support/world.js";

const source = { system: "monitor", instance: "production" };

const named = (id: string, name = id): Draft => ({
  kind: "entity.observed",
  subject: { type: "service", id },
  occurred_at: "2026-05-04T09:00:00Z",
  data: { name },
});

async function setUp(database: any, key = "key") {
  const world = await World.open(database);
  const { url } = await serve(world);
  const pauses: number[] = [];
  return { world, url, pauses, producer: new Producer({ url, key, source, pause: async (ms) => pauses.push(ms) }) };
}

onBothDatabases((newDatabase) => {
  test("it batches by count and size, names facts by what they say, and lists refusals", async () => {
    const { producer } = await setUp(newDatabase());
    const drafts = [
      ...times(1200, (n) => named(`s${n}`)),
      ...times(12, (n) => named(`large${n}`, "x".repeat(900_000))),
      { ...named("bad"), occurred_at: "now" },
    ];
    expect(await producer.send(drafts)).toMatchObject({
      accepted: 1212,
      duplicates: 0,
      rejected: [{ error: { code: "INVALID_OBSERVATION" } }],
    });
    expect(await producer.send([named("s1"), named("s1", "renamed")])).toEqual({
      accepted: 1,
      duplicates: 1,
      rejected: [],
    });
  });

  test("a snapshot deletes what it lacks, unless it fails or is empty", async () => {
    const { world, producer } = await setUp(newDatabase());
    await producer.snapshot([named("a"), named("b"), named("b")]);
    async function* failing() {
      yield named("a");
      throw new Error("The listing broke");
    }
    await expect(producer.snapshot(failing())).rejects.toThrow("broke");
    await expect(producer.snapshot([])).rejects.toThrow("empty");
    expect(await world.ids()).toEqual(["a", "b"]);
    expect([(await producer.snapshot([named("a")])).deleted_entity_count, await world.ids()]).toEqual([1, ["a"]]);
  });

  test("checkpoints are kept by source, and read by key or prefix over pages", async () => {
    const { url, producer } = await setUp(newDatabase());
    await producer.remember([...times(1500, (n) => [`seen/${n}`, { n }] as const), ["seen0", 1], ["cursor", "é"]]);
    await producer.remember([["seen/7", null]]);
    expect((await producer.recall({ prefix: "seen/" })).size).toBe(1499);
    expect(Object.fromEntries(await producer.recall(["cursor", "seen/7", "seen/8"]))).toEqual({
      cursor: "é",
      "seen/8": { n: 8 },
    });
    expect(
      (await new Producer({ url, key: "key", source: { ...source, instance: "test" } }).recall(["cursor"])).size,
    ).toBe(0);
  });
});

test("an outage is waited out, and a refused key is not", async () => {
  const { world, producer, pauses } = await setUp(newSqlite());
  const { ingest } = world.runtime;
  world.runtime.ingest = (...args) =>
    pauses.length < 2 ? Promise.reject(new SensusError("RATE_LIMITED", "Later")) : ingest.apply(world.runtime, args);
  expect([(await producer.send([named("a")])).accepted, pauses.length]).toEqual([1, 2]);
  const stranger = await setUp(newSqlite(), "wrong");
  await expect(stranger.producer.send([named("a")])).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  expect(stranger.pauses).toEqual([]);
});

test("the manual's producer runs", async () => {
  const { url } = await setUp(newSqlite());
  expect(readFileSync("docs/producers.md", "utf8")).toContain(readFileSync("examples/producer.mjs", "utf8"));
  const run = async () =>
    (await launch(["examples/producer.mjs"], { env: { SENSUS_URL: url, SENSUS_API_KEY: "key" } }).exited).stdout;
  expect([await run(), await run()]).toEqual([
    "3 accepted, 0 duplicates, 0 rejected\n",
    "0 accepted, 3 duplicates, 0 rejected\n",
  ]);
});
