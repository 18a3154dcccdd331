import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { connect, on, started, waitsIn } from "../support/connectors.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  type Action,
  AUTHOR,
  type Change,
  COLLEAGUE,
  MARKED_BOT,
  PLAIN_BOT,
  person,
  repository,
} from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { PRIVATE_TEXT } from "../support/stand-ins/server.js";
import { CLEARED, World } from "../support/world.js";

const VENDORS = [
  ["GitLab", GitLab, "!"],
  ["GitHub", GitHub, "#"],
] as const;
const WAYS = ["hook", "poll", "hook poll hook", "poll hook poll"];

const act = (action: Action["action"], moment: string, by = AUTHOR): Action => ({ action, at: on(moment), by });

const CASES: [string, Partial<Change>, number[]][] = [
  [
    "a bot, the author, then a colleague",
    {
      log: [
        act("comment", "mon 09:01", MARKED_BOT),
        act("comment", "mon 09:30"),
        act("comment", "mon 15:00", COLLEAGUE),
      ],
    },
    [6],
  ],
  [
    "a listed bot answers in 4 seconds",
    { log: [act("approve", "mon 09:00:04", PLAIN_BOT), act("approve", "mon 12:00", COLLEAGUE)] },
    [3],
  ],
  [
    "a reviewer is added after approval",
    {
      log: [
        act("approve", "mon 10:00", COLLEAGUE),
        { ...act("add reviewer", "mon 11:00"), whom: person(11, "bo") },
        act("comment", "tue 11:00", COLLEAGUE),
      ],
    },
    [1],
  ],
  [
    "a draft becomes ready",
    { draft: true, log: [act("ready", "wed 09:00"), act("approve", "wed 11:00", COLLEAGUE)] },
    [2],
  ],
  ["merged, never reviewed", { log: [act("merge", "mon 17:00")] }, []],
  [
    "closed and reopened",
    { log: [act("close", "mon 10:00"), act("reopen", "tue 10:00"), act("approve", "tue 14:00", COLLEAGUE)] },
    [4],
  ],
  [
    "drafted again",
    {
      log: [
        act("comment", "mon 10:00", COLLEAGUE),
        act("draft", "mon 11:00"),
        act("ready", "tue 09:00"),
        act("comment", "tue 14:00", COLLEAGUE),
        act("merge", "tue 15:00"),
      ],
    },
    [1, 5],
  ],
];

async function events(world: World, subject: string, caller?: any) {
  return (await world.items("timeline", { subject }, caller)).flatMap(({ occurred_at, data }) =>
    data.type?.startsWith("software.") ? `${occurred_at} ${data.type}` : [],
  );
}

async function deliver(Vendor: typeof GitLab | typeof GitHub, changes: Change[], way: string, database: any) {
  const repo = repository(42, "acme/api", { changes });
  const [world, source] = await Promise.all([World.open(database), started(new Vendor([repo]))]);
  const connection = connect(world, source, { bots: ["CI-Helper"] });
  for (const step of way.split(" "))
    await (step === "poll"
      ? connection.poll()
      : connection.hook(...changes.flatMap((change) => source.hooks(repo, change))));
  return world;
}

onBothDatabases((newDatabase) => {
  describe.for(VENDORS)("%s", ([, Vendor, sign]) => {
    test.for(WAYS)("review waits by %s", async (way) => {
      const changes = CASES.map(([, change], index) => ({
        number: index + 1,
        createdAt: on("mon 09:00"),
        log: [],
        ...change,
      }));
      const world = await deliver(Vendor, changes, way, newDatabase());
      for (const [index, [name, , expected]] of CASES.entries())
        expect([name, await waitsIn(world, `acme/api${sign}${index + 1}`)]).toEqual([name, expected]);
      expect(await events(world, `acme/api${sign}5`)).toEqual([
        "2026-05-25T09:00:00.000Z software.change_opened",
        "2026-05-25T09:00:00.000Z software.review_requested",
        "2026-05-25T17:00:00.000Z software.change_merged",
      ]);
      const open = (await world.signals()).filter(({ status }) => status === "open");
      expect(open.filter(({ type }) => type === "software.review_overdue")).toEqual([]);
      expect(await world.exported()).not.toContain(PRIVATE_TEXT);
    });
  });

  test("a poll puts right the time of an approval that a hook had to guess", async () => {
    const change = { number: 1, createdAt: on("mon 09:00"), log: [act("approve", "mon 15:00", COLLEAGUE)] };
    const repo = repository(42, "acme/api", { changes: [change] });
    const [world, source] = await Promise.all([World.open(newDatabase()), started(new GitLab([repo]))]);
    const connection = connect(world, source);
    await connection.hook(...source.hooks(repo, { ...change, log: [act("approve", "mon 09:30", COLLEAGUE)] }));
    expect(await waitsIn(world, "acme/api")).toEqual([0.5]);
    await connection.poll();
    expect(await waitsIn(world, "acme/api")).toEqual([6]);
  });
});

test("a polled internal note is restricted", async () => {
  const log = [{ ...act("comment", "mon 10:00", COLLEAGUE), internal: true }];
  const world = await deliver(GitLab, [{ number: 1, createdAt: on("mon 09:00"), log }], "poll", newSqlite());
  expect([(await events(world, "acme/api!1")).length, (await events(world, "acme/api!1", CLEARED)).length]).toEqual([
    2, 3,
  ]);
  expect(await world.ids({ type: "person" })).toEqual(["acme/user/7"]);
});

/** Keeps the actions that a forge would allow. */
function lifeOf(number: number, draft: boolean, actions: [Action["action"], number][]): Change {
  const log: Action[] = [];
  let [isDraft, state] = [draft, "open"];
  for (const [index, [action, who]] of actions.entries()) {
    const allowed: Record<string, boolean> = { ready: isDraft, draft: !isDraft, merge: !isDraft, close: true };
    if (action === "reopen" ? state !== "close" : action in allowed && !(state === "open" && allowed[action])) continue;
    if (action === "ready" || action === "draft") isDraft = action === "draft";
    if (action === "close" || action === "merge" || action === "reopen") state = action === "reopen" ? "open" : action;
    log.push({
      action,
      at: on("mon 09:00") + (index + 1) * 3_333_777,
      by: [AUTHOR, COLLEAGUE, MARKED_BOT, PLAIN_BOT][who],
    });
  }
  return { number, createdAt: on("mon 09:00"), draft, log };
}

test.for(VENDORS)("%s: hooks, polls and both tell the same story of any change", async ([, Vendor, sign]) => {
  const action = fc.constantFrom<Action["action"]>(
    "ready",
    "draft",
    "close",
    "reopen",
    "merge",
    "comment",
    "approve",
    "approve",
    "add reviewer",
  );
  const lives = fc.sample(
    fc.tuple(
      fc.boolean(),
      fc.array(fc.tuple(action, fc.constantFrom(0, 1, 1, 1, 2, 3)), { minLength: 4, maxLength: 14 }),
    ),
    { seed: 5, numRuns: 25 },
  );
  const changes = lives.map(([draft, actions], index) => lifeOf(index + 1, draft, actions));
  const stories = [];
  for (const way of WAYS.slice(0, 3)) {
    const world = await deliver(Vendor, changes, way, newSqlite());
    // Open waits count for as long as they have run, so each way is asked at the same moment.
    world.now = Date.parse("2026-06-10T09:00:00Z") * 1000;
    const storyOf = async (key: string) => [
      await waitsIn(world, key),
      await events(world, key),
      (await world.call("inspect", { entity: key })).state[0].value,
    ];
    stories.push([
      await waitsIn(world, "acme/api"),
      ...(await Promise.all(changes.map(({ number }) => storyOf(`acme/api${sign}${number}`)))),
    ]);
  }
  expect(stories[0]?.[0]).toHaveLength(2);
  expect(stories).toEqual([stories[0], stories[0], stories[0]]);
});
