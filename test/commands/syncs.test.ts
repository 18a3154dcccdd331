import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  change,
  correction,
  entity,
  JIRA,
  RESTRICTED,
  repository,
  sample,
  state,
  times,
} from "../support/facts.js";
import { client, serve } from "../support/http.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const GITLAB = { system: "gitlab", instance: "acme" };
const [x, y] = [change("x"), change("y")];

let count = 0;

function snapshotOf(fields: object = {}) {
  return {
    tenant_id: "default",
    sync_id: `sync-${count++}`,
    mode: "snapshot" as const,
    source: GITLAB,
    authoritative_deletion: true,
    ...fields,
  };
}

/** Opens a snapshot with these members, and gives the function that completes it with the number deleted. */
async function open(world: World, members: object[], fields?: object) {
  const { sync_id } = await world.runtime.startSync(AGENT, snapshotOf(fields));
  expect((await world.offer(members, AGENT, sync_id)).filter(({ error }) => error)).toEqual([]);
  return async (ending = {}) =>
    (await world.runtime.completeSync(AGENT, sync_id, { record_count: members.length, ...ending }))
      .deleted_entity_count;
}

const snapshot = async (world: World, members: object[], fields?: object) => (await open(world, members, fields))();

onBothDatabases((newDatabase) => {
  test("a snapshot deletes what it lacks, as a fact with derivation evidence, and Signals follow", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const kept = entity(y);
    await world.send(
      entity(x, { lifecycle: "active" }, { minute: 30 * 24 * 60 + 10 }),
      kept,
      sample(x, 9),
      state(change("unreported"), "s", 1),
    );
    expect(await snapshot(world, [kept])).toBe(1);
    expect(await world.ids()).toEqual(["unreported", "y"]);
    expect((await world.call("inspect", { entity: x })).entity).toMatchObject({
      lifecycle: "deleted",
      evidence: expect.arrayContaining([expect.objectContaining({ type: "derivation" })]),
    });
    expect(await world.signals()).toMatchObject([{ status: "resolved" }]);
    expect(await snapshot(world, [kept])).toBe(0);
  });

  test("X lives when a webhook creates it while a snapshot is open", async () => {
    const world = await World.open(newDatabase());
    const complete = await open(world, []);
    await world.send(entity(x, {}, { minute: -1000 }));
    expect([await complete(), await world.ids()]).toEqual([0, ["x"]]);
  });

  test.for([
    [0, 1],
    [1, 0],
  ])("X lives in two overlapping snapshots that complete in the order %j", async (order) => {
    const world = await World.open(newDatabase());
    const fact = entity(x);
    await world.send(fact);
    const completions = [await open(world, [fact]), await open(world, [fact])];
    for (const index of order) expect(await completions[index]?.()).toBe(0);
    expect(await world.ids()).toEqual(["x"]);
  });

  test("X lives when one of its facts is corrected while it is in an open snapshot", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(x));
    const member = entity(x, { name: "Wrong" });
    const complete = await open(world, [member]);
    await world.send(correction(member));
    expect([await complete(), await world.ids()]).toEqual([0, ["x"]]);
  });

  test.for(["the same id", "a new id"])(
    "a swept X returns with an old time under %s, and so does its Signal",
    async (how) => {
      const world = await World.open(newDatabase());
      await world.putRule(above(7));
      const fact = entity(x, { lifecycle: "archived" });
      await world.send(fact, sample(x, 9));
      await snapshot(world, []);
      await snapshot(world, [how === "a new id" ? entity(x, {}, { minute: -5 }) : fact]);
      await world.rebuild();
      expect((await world.call("inspect", { entity: x })).entity.lifecycle).toBe("archived");
      expect(await world.signals()).toMatchObject([{ status: "open" }]);
    },
  );

  test("X goes only when its last source drops it, also after a rebuild", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(x), entity(x, {}, JIRA));
    expect([await snapshot(world, []), await world.ids()]).toEqual([0, ["x"]]);
    await world.rebuild();
    expect([await snapshot(world, [], JIRA), await world.ids()]).toEqual([1, []]);
    await world.rebuild();
    expect(await world.ids()).toEqual([]);
  });

  test("correcting a deletion undoes it, even a second one", async () => {
    const world = await World.open(newDatabase());
    for (const fact of [entity(x), entity(x)]) {
      await world.send(fact);
      await snapshot(world, []);
    }
    const [{ observation_id }] = (await world.call("inspect", { entity: x })).entity.provenance;
    await world.send(correction({ observation_id, subject: x }));
    expect(await world.ids()).toEqual(["x"]);
  });

  test("an ordinary reader learns nothing of a restricted entity's deletion", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(x, {}, RESTRICTED));
    const deleted = { resource: "entity", where: [{ field: "lifecycle", op: "eq", value: "deleted" }] };
    const sight = async () =>
      (await Promise.all([world.call("query", deleted), world.call("query", { resource: "vocabulary" })])).map(
        ({ items, meta }) => [items, meta.watermark],
      );
    const before = await sight();
    await snapshot(world, []);
    expect(await sight()).toEqual(before);
    expect(await world.ids(deleted, CLEARED)).toEqual(["x"]);
  });

  test("a scope bounds what is deleted", async () => {
    const world = await World.open(newDatabase());
    await world.send([change("a%1"), change("ab"), repository("a%2")].map((subject) => entity(subject)));
    expect(await snapshot(world, [], { scope: { types: [x.type], id_prefix: "a%" } })).toBe(1);
    expect(await world.ids()).toEqual(["ab", "a%2"]);
  });

  test.for<[number, number, boolean]>([
    [10, 0, false],
    [11, 11, false],
    [11, 10, true],
  ])("deleting %i and keeping %i needs leave: %s", async ([gone, kept, isGuarded]) => {
    const world = await World.open(newDatabase());
    const facts = times(gone + kept, (n) => entity(change(`c${n}`)));
    await world.send(facts);
    const complete = await open(world, facts.slice(gone));
    if (isGuarded)
      await expect(complete()).rejects.toMatchObject({
        code: "SYNC_CONFLICT",
        message: expect.stringContaining("11 of the 21"),
      });
    expect(await complete({ allow_mass_deletion: isGuarded })).toBe(gone);
  });

  test("a sync that gets no member for a day is aborted, across a restart", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(x));
    const complete = await open(world, []);
    world.wait(24 * 3600);
    await world.restart();
    await world.runtime.settle("default");
    await expect(complete()).rejects.toMatchObject({
      code: "SYNC_CONFLICT",
      message: expect.stringContaining("aborted"),
    });
    expect(await world.ids()).toEqual(["x"]);
  });

  test("ingestion through another runtime races a completion without a fault", async () => {
    const database = await newDatabase();
    const [one, two] = [await World.open(database), await World.open(database)];
    await one.send(times(10, (n) => entity(change(`c${n}`))));
    const complete = await open(one, []);
    await Promise.all([
      ...times(5, (n) => two.send(entity(change(`c${n}`)))),
      complete(),
      ...times(5, (n) => two.send(entity(change(`c${n + 5}`)))),
    ]);
    expect(await one.ids()).toHaveLength(10);
    await one.rebuild();
  });
});

test("the sync routes count members once, check the count, and may be repeated", async () => {
  const { request, url } = await serve(await World.open(newSqlite()));
  const start = snapshotOf({ sync_id: "nightly/1" });
  const path = "/v1/syncs/nightly%2F1";
  const codeOf = async (reply: ReturnType<typeof request>) =>
    `${(await reply).status} ${(await reply).body.error?.code}`;
  const member = (fact: object, id = start.sync_id) =>
    request("POST", "/v1/observations", fact, { "sensus-sync-id": id });
  expect(await request("POST", "/v1/syncs", start)).toMatchObject({
    status: 201,
    body: { sync: { status: "open", actual_record_count: 0 } },
  });
  const fact = entity(x);
  await request(
    "POST",
    "/v1/observations/batch",
    { observations: [fact, fact, state(x, "s", 1)] },
    { "sensus-sync-id": start.sync_id },
  );
  expect([
    await codeOf(request("POST", "/v1/syncs", start)),
    await codeOf(request("POST", "/v1/syncs", { ...start, source: JIRA.source })),
    await codeOf(request("POST", "/v1/syncs", snapshotOf({ mode: "incremental" }))),
    await codeOf(request("POST", "/v1/syncs", snapshotOf({ scope: { type: [x.type] } }))),
    await codeOf(member(entity(y, {}, JIRA))),
    await codeOf(member(entity(y), "unknown")),
    await codeOf(request("POST", `${path}/complete`, {})),
    await codeOf(request("POST", `${path}/complete`, { record_count: 3 })),
    await codeOf(client(url, "read-only")("GET", path)),
  ]).toEqual([
    "201 undefined",
    "409 SYNC_CONFLICT",
    "400 INVALID_ARGUMENT",
    "400 INVALID_ARGUMENT",
    "409 SYNC_CONFLICT",
    "404 NOT_FOUND",
    "409 SYNC_CONFLICT",
    "409 SYNC_CONFLICT",
    "403 PERMISSION_DENIED",
  ]);

  const { body } = await request("POST", `${path}/complete`, { record_count: 2, cursor: "next" });
  expect(body.sync).toMatchObject({
    status: "completed",
    expected_record_count: 2,
    actual_record_count: 2,
    cursor: "next",
    deleted_entity_count: 0,
  });
  expect([
    (await request("GET", path)).body,
    (await request("POST", `${path}/complete`, { record_count: 2 })).body,
  ]).toEqual([body, body]);
  expect([await codeOf(member(entity(y))), await codeOf(request("DELETE", path))]).toEqual([
    "409 SYNC_CONFLICT",
    "409 SYNC_CONFLICT",
  ]);
  await request("POST", "/v1/syncs", snapshotOf({ sync_id: "other" }));
  expect((await request("DELETE", "/v1/syncs/other")).body.sync.status).toBe("aborted");
});
