import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { raw } from "../../src/db/sql.js";
import { loadSqlite } from "../../src/db/sqlite-binding.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  accessChanged,
  belongsTo,
  change,
  correction,
  entity,
  event,
  RESTRICTED,
  relation,
  repository,
  sample,
  state,
  times,
} from "../support/facts.js";
import { client, serve } from "../support/http.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];
const SECRET = "glpat-0123456789";

/** Whether the text is in any row of any table, or on SQLite in any byte on disk. */
async function isStored({ runtime: { database }, database: location }: World, text: string) {
  if ("path" in location) {
    const folder = dirname(location.path);
    // In a process of its own, as reading the file here would drop this one's locks on it.
    return readdirSync(folder).some((file) =>
      execFileSync("cat", [join(folder, file)], { maxBuffer: 1e9 }).includes(text),
    );
  }
  return database.read(async (snapshot) => {
    const tables = await snapshot.all<{ name: string }>(raw(database.ddl.listTables));
    return JSON.stringify(
      await Promise.all(tables.map(({ name }) => snapshot.all(raw(`SELECT * FROM ${name}`)))),
    ).includes(text);
  });
}

onBothDatabases((newDatabase) => {
  test("an erased fact is gone from everywhere, and a redelivery does not bring it back", async () => {
    const world = await World.open(newDatabase());
    const pasted = entity(
      pr,
      { name: `Use ${SECRET}`, attributes: { [SECRET]: SECRET.repeat(900) } },
      { minute: 1, evidence: [{ type: "query", ref: SECRET }], ...RESTRICTED },
    );
    await world.sendInTurn(
      entity(pr, { name: "Retry" }),
      pasted,
      ...times(5, (batch) => times(200, (n) => entity(change(`c${batch}.${n}`), { name: `Use ${n}` }))),
    );
    await world.rebuild();
    expect(await isStored(world, SECRET)).toBe(true);
    const erase = () => world.runtime.erase(AGENT, { observation_id: pasted.observation_id });
    expect([(await erase()).erased, (await erase()).erased, (await world.send(pasted))[0].status]).toEqual([
      1,
      0,
      "duplicate",
    ]);
    expect(await isStored(world, SECRET)).toBe(false);
    for (const known_at of [undefined, "0s"])
      expect((await world.call("inspect", { entity: pr, known_at }, CLEARED)).entity.name).toBe("Retry");
    expect(await world.exported()).toMatch(new RegExp(`"erased":"all","observation_id":"${pasted.observation_id}"`));
    await world.rebuild();
  });

  test("a sample goes from Signals' frozen text, open or long resolved", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const samples = [9871.25, 1.98765, 8765.25].map((value, minute) =>
      sample(pr, value, { minute, dimensions: { token: SECRET } }),
    );
    await world.sendInTurn(entity(pr), ...samples);
    for (const { observation_id, data } of samples) {
      await world.runtime.erase(AGENT, { observation_id });
      expect(await isStored(world, String(data.value))).toBe(false);
      await world.rebuild();
    }
    expect([await isStored(world, SECRET), await world.signals()]).toMatchObject([
      false,
      [{ status: "resolved", history: { length: 4 } }],
    ]);
  });

  test("an erased subject goes with its Signals, and is blanked where other facts name it", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const person = { type: "person", id: "someone@example.com" };
    const reviewed = event(pr, "reviewed", { details: { actor: person, attributes: { verdict: "fine" } } });
    const wrongEdge = relation(api, "watched_by", person);
    await world.send(
      [
        entity(person, { name: "Some One" }),
        sample(person, 9),
        relation(person, "identity.same_as", { type: "person", id: "alias@example.com" }),
      ],
      [
        reviewed,
        relation(pr, "assigned_to", person),
        state(pr, "assignee", person),
        wrongEdge,
        correction(wrongEdge),
        entity(change("theirs"), {}, { labels: { container: person.id } }),
      ],
    );
    expect(await world.runtime.erase(AGENT, { subject: person })).toEqual({ erased: 3, blanked: 5 });
    expect((await world.send(reviewed))[0].status).toBe("duplicate");
    await world.rebuild();
    expect([
      await isStored(world, "@example.com"),
      await isStored(world, "Some One"),
      await world.signals(),
      await world.ids(),
    ]).toEqual([false, false, [], ["pr", "theirs"]]);
    expect(await world.items("timeline", { subject: pr, types: ["reviewed"] })).toMatchObject([
      { data: { actor: { type: "sensus.erased" }, attributes: { verdict: "fine" } } },
    ]);
    await world.send(entity(person, { name: "Back by choice" }));
    expect((await world.call("inspect", { entity: person })).relations).toEqual([]);
  });

  test("a subject's id goes with the last fact that has it", async () => {
    const world = await World.open(newDatabase());
    const fact = belongsTo(change(SECRET), repository(`${SECRET}/repo`));
    await world.send(fact);
    await world.runtime.erase(AGENT, { observation_id: fact.observation_id });
    expect(await isStored(world, SECRET)).toBe(false);
  });

  test("erasure opens and revives nothing", async () => {
    const world = await World.open(newDatabase());
    const wrong = state(pr, "status", "wrong");
    const [fix, gate] = [correction(wrong), accessChanged(api, RESTRICTED.access)];
    await world.send(entity(pr), wrong, fix, entity(change("inside"), {}, { labels: { container: api.id } }), gate);
    for (const erasure of [
      { observation_id: fix.observation_id },
      { observation_id: gate.observation_id },
      { subject: api },
    ])
      await world.runtime.erase(AGENT, erasure);
    await world.send(entity(api));
    await world.rebuild();
    const copy = await World.open(newDatabase());
    await copy.import(await world.exported());
    for (const one of [world, copy]) {
      expect([await one.ids(), (await one.call("inspect", { entity: pr })).state]).toEqual([["pr"], []]);
      expect(await one.ids({}, CLEARED)).toEqual(["inside", "pr", "api"]);
    }
  });

  test("an erasure in the middle of a rebuild reaches its rows too", async () => {
    const world = await World.open(newDatabase());
    const pasted = entity(pr, { name: SECRET });
    await world.send(
      pasted,
      times(5000, (n) => event(api, `e${n % 3}`)),
    );
    let erasure: Promise<unknown> | undefined;
    await world.runtime.rebuild(AGENT, () => {
      erasure ??= world.runtime.erase(AGENT, { observation_id: pasted.observation_id });
    });
    await erasure;
    expect([await isStored(world, SECRET), (await world.runtime.verify(AGENT)).differences]).toEqual([false, []]);
  });
});

test("while another connection reads, erasure says that bytes remain, and finishes later", async () => {
  const location = await newSqlite();
  const world = await World.open(location);
  await world.send(entity(pr, { name: SECRET }));
  const reader = new (loadSqlite())(location.path).exec("BEGIN; SELECT * FROM log");
  const logged = await world.runtime.erase(AGENT, { subject: pr }).catch((error) => error);
  expect([logged.code, await world.ids()]).toEqual(["TEMPORARILY_UNAVAILABLE", []]);
  reader.exec("COMMIT");
  await world.runtime.settle("default");
  expect(await isStored(world, SECRET)).toBe(false);
  reader.close();
});

test("the route is for admins, and wants one thing that it can find", async () => {
  const world = await World.open(newSqlite());
  const { request, url } = await serve(world);
  await world.send(entity(pr));
  const refusals = [
    await client(url, "read-only")("POST", "/v1/erasures", { subject: pr }),
    await request("POST", "/v1/erasures", {}),
    await request("POST", "/v1/erasures", { observation_id: "typo" }),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([403, 400, 404]);
  expect((await request("POST", "/v1/erasures", { subject: pr })).body).toEqual({ erased: 1, blanked: 0 });
});
