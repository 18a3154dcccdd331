import { statSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { openDatabase } from "../../src/db/open.js";
import { sql } from "../../src/db/sql.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  at,
  belongsTo,
  change,
  event,
  ownedBy,
  RESTRICTED,
  relation,
  repository,
  sample,
  team,
  times,
} from "../support/facts.js";
import { seeded } from "../support/random.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const RECENT = { minute: 20_000 };

onBothDatabases((newDatabase) => {
  test("a team with many old changes gives the same answers as without them", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(10));
    const members = ["own", "behind-a-twin", "behind-a-hidden-edge", "moved-out", "elsewhere"].map(change);
    await world.send(
      ownedBy(repository("api"), team("payments")),
      ownedBy(repository("web"), team("storefront")),
      relation(repository("api"), "identity.same_as", repository("mirror")),
      belongsTo(members[0], repository("api")),
      belongsTo(members[1], repository("mirror")),
      belongsTo(members[2], repository("api"), RESTRICTED),
      belongsTo(members[3], repository("api")),
      belongsTo(members[3], repository("api"), { status: "inactive", minute: 1 }),
      belongsTo(members[4], repository("web")),
      members.map((member, index) => [sample(member, 20 + index, RECENT), event(member, "built", RECENT)]),
    );
    const window = { from: at(19_000), to: at(21_000) };
    const scope = team("payments");
    const answers = () =>
      Promise.all(
        [AGENT, CLEARED].map(async (caller) => {
          const ask = (tool: string, args: object) => world.call(tool, { scope, ...args }, caller);
          const { signals, activity } = await ask("observe", { include: ["signals", "activity"], window });
          const { results } = await ask("compare", {
            metric: "wait",
            aggregation: "sum",
            current: window,
            baseline: window,
          });
          const { open_signals } = await ask("observe", { since: "1s" });
          return {
            about: signals.map(({ subject }: any) => subject.id).sort(),
            activity,
            sum: results[0].current,
            open_signals,
          };
        }),
      );
    const expected = [
      { about: ["behind-a-twin", "own"], activity: [{ type: "built", count: 2 }], sum: 41, open_signals: 2 },
      {
        about: ["behind-a-hidden-edge", "behind-a-twin", "own"],
        activity: [{ type: "built", count: 3 }],
        sum: 63,
        open_signals: 3,
      },
    ];
    expect(await answers()).toEqual(expected);
    await world.send(times(2500, (index) => belongsTo(change(`old-${index}`), repository("api"))));
    expect(await answers()).toEqual(expected);
    // Now the recent subjects outnumber the first limit too.
    await world.send(times(600, (index) => sample(change(`other-${index}`), 99, RECENT)));
    expect(await answers()).toEqual(expected);
  });
  test("Signals page across statuses, and filters that SQL helps with keep their bounds", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(10));
    await world.send(times(7, (index) => sample(change(`c${index}`), 20)));
    await world.send(times(4, (index) => sample(change(`c${index}`), 1, { minute: 1 })));
    const list = (args: object) => world.items("query", { resource: "signal", limit: 2, ...args });
    const all = await list({});
    expect(all.map(({ status }) => status)).toEqual([...times(3, () => "open"), ...times(4, () => "resolved")]);
    expect(all).toEqual(await list({ limit: 50 }));
    const updated = (op: string) => list({ where: [{ field: "updated_at", op, value: all[6].updated_at }] });
    expect([await updated("gte"), await updated("gt")]).toEqual([all.slice(3), []]);
    expect(await list({ type: "wait.long", where: [{ field: "rule_id", op: "eq", value: "long-wait" }] })).toEqual(all);
    expect(await list({ where: [{ field: "rule_id", op: "eq", value: "other" }] })).toEqual([]);
  });

  test("a long history's newest waits are those that all of it gives", async () => {
    const world = await World.open(newDatabase());
    const random = seeded(8);
    const subjects = times(12, (index) => change(`long-${index}`));
    const kinds = ["review_requested", "review_requested", "review_completed", "change_closed"];
    // The last wait begins ever longer before its end, and minutes repeat.
    const stepsOf = (subject: object, index: number) =>
      times(400, (step) => {
        const kind =
          step === 399 ? "review_completed" : step > 399 - 10 * index ? "review_requested" : random.pick(kinds);
        return event(subject, `software.${kind}`, { minute: step - random.below(2) });
      });
    await world.send(subjects.map(stepsOf));
    for (const entity of subjects) {
      const { metric_changes } = await world.call("inspect", { entity, include: ["metrics"] });
      // The past is worked out from every step.
      const replayed = await world.call("inspect", { entity, include: ["metrics"], at: at(1000) });
      expect(metric_changes).toContainEqual(
        expect.objectContaining({ metric: "software.review_wait_time", baseline: expect.any(Number) }),
      );
      expect(metric_changes).toEqual(replayed.metric_changes);
    }
  });
});

const TABLE = { table: "scratch", shared: [], columns: { body: "text" } } as const;

async function scratch() {
  const location = await newSqlite();
  const database = await openDatabase(location);
  await database.write(async (transaction) => transaction.script("CREATE TABLE scratch (body TEXT)"));
  const count = async () =>
    (await database.read((snapshot) => snapshot.all<any>(sql`SELECT count(*) AS n FROM scratch`)))[0].n;
  return { ...location, database, count };
}

test("SQLite answers a read in the middle of a long write, and shows none of it", async () => {
  const { database, count } = await scratch();
  const rows = times(200_000, () => ["x"]);
  const writing = database.write(async (transaction) => transaction.insert(TABLE, [], rows));
  await nextTurn();
  expect(await count()).toBe(0);
  await writing;
  expect(await count()).toBe(200_000);
  await database.close();
});

test("SQLite's write-ahead log starts afresh, and grows only while a reader needs it", async () => {
  const { path, database, count } = await scratch();
  const MEGABYTE = "x".repeat(2 ** 20);
  const write = async (megabytes: number) => {
    for (let done = 0; done < megabytes; done += 10)
      await database.write(async (transaction) =>
        transaction.insert(
          TABLE,
          [],
          times(10, () => [MEGABYTE]),
        ),
      );
    return statSync(`${path}-wal`).size / 2 ** 20;
  };
  expect(await write(150)).toBeLessThan(80);
  await database.read(async (snapshot) => {
    const before = await snapshot.all(sql`SELECT count(*) AS n FROM scratch`);
    expect(await write(140)).toBeGreaterThan(140);
    expect(await snapshot.all(sql`SELECT count(*) AS n FROM scratch`)).toEqual(before);
  });
  expect(await write(80)).toBeLessThanOrEqual(128);
  expect(await count()).toBe(370);
  await database.close();
});
