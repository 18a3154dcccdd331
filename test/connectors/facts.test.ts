import { describe, expect, test } from "vitest";
import { connect, edgesOf, on, started, waitsIn } from "../support/connectors.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  type Action,
  AUTHOR,
  type Change,
  COLLEAGUE,
  type Issue,
  person,
  repository,
} from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { Jira } from "../support/stand-ins/jira.js";
import { PRIVATE_TEXT } from "../support/stand-ins/server.js";
import { AGENT, World } from "../support/world.js";

const VENDORS = [
  ["GitLab", GitLab, "!"],
  ["GitHub", GitHub, "#"],
] as const;
const WAYS = ["hook", "poll", "hook poll", "poll hook"];
const BO = person(11, "bo");

const act = (action: Action["action"], moment: string, by = AUTHOR, whom?: typeof BO): Action => ({
  action,
  at: on(moment),
  by,
  whom,
});

async function eventsOf(world: World, subject: string) {
  return (await world.items("timeline", { subject })).flatMap(({ data: { type, actor, object, attributes } }) =>
    type?.startsWith("software.")
      ? [type.slice(9), attributes?.verdict, attributes?.result, actor?.id.split("/")[2], object?.id.split("/")[2]]
          .filter(Boolean)
          .join(" ")
      : [],
  );
}

async function attributesOf(world: World, entity: unknown) {
  return (await world.call("inspect", { entity })).entity.attributes;
}

/** Each step, the turn after it, and its event. A number stands for a check that fails on the commit of that step. */
const LIFE: [Action | { at: number; commit: number }, string | undefined, ...string[]][] = [
  [act("push", "mon 09:30"), undefined, "change_pushed 7"],
  [act("ready", "mon 10:00"), "reviewers", "review_requested 7"],
  [act("add reviewer", "mon 10:30"), "reviewers", "reviewer_requested 7 8"],
  [{ at: on("mon 11:00"), commit: 100 }, "author", "pipeline_finished failure"],
  [act("push", "mon 12:00"), "reviewers", "change_pushed 7"],
  [{ at: on("mon 12:30"), commit: 100 }, "reviewers", "pipeline_finished failure"],
  [act("reject", "mon 13:00", COLLEAGUE), "author", "review_completed changes_requested 8"],
  [act("reply", "mon 14:00"), "reviewers", "author_replied 7"],
  [act("approve", "mon 15:00", COLLEAGUE), "merger", "review_completed approved 8"],
  [act("dismiss", "mon 16:00", COLLEAGUE), "reviewers", "review_dismissed 8 8"],
  [act("merge", "mon 16:30"), undefined, "change_merged 7"],
];

describe.for(VENDORS)("%s", ([, Vendor, sign]) => {
  const key = `acme/api${sign}1`;

  async function forge(fields: object, database = newSqlite()) {
    const repo = repository(42, "acme/api", fields);
    const [world, source] = await Promise.all([World.open(database), started(new Vendor([repo]))]);
    const { poll, hook } = connect(world, source);
    const deliver = async (way: string, ...hooks: Parameters<typeof hook>) => {
      for (const step of way.split(" ")) await (step === "poll" ? poll() : hook(...hooks));
    };
    return { repo, world, source, poll, hook, deliver };
  }

  onBothDatabases((newDatabase) => {
    test.for(WAYS)("a change's life by %s", async (way) => {
      const change: Change = { number: 1, createdAt: on("mon 09:00"), draft: true, log: [] };
      const { repo, world, source, deliver } = await forge({ changes: [change] }, newDatabase());
      world.now = change.createdAt * 1000;
      await deliver(way, ...source.hooks(repo, change));
      for (const [step, expected] of LIFE) {
        world.now = step.at * 1000;
        if ("action" in step) change.log.push(step);
        else repo.pipelines.push({ ...step, id: repo.pipelines.length + 1, ok: false, branch: "topic" });
        await deliver(way, ...("action" in step ? source.hooks(repo, change) : source.runHooks(repo)).slice(-1));
        const { review } = await world.call("inspect", { entity: key });
        expect([step, review?.turn ?? undefined]).toEqual([step, expected]);
      }
      expect(await eventsOf(world, key)).toEqual(["change_opened 7", ...LIFE.flatMap(([, , ...events]) => events)]);
      expect(await waitsIn(world, key)).toEqual([1, 3]);
      expect(await eventsOf(world, "acme/api")).toEqual([]);
      const ended = "2026-05-25T16:30:00.000Z";
      expect(await attributesOf(world, key)).toMatchObject({
        created_at: "2026-05-25T09:00:00.000Z",
        merged_at: ended,
        closed_at: ended,
        url: expect.stringContaining("/acme/api/"),
      });
      expect(await edgesOf(world, key)).toContain("software.authored_by > acme/user/7");
      expect(await world.exported()).not.toContain(PRIVATE_TEXT);
    });
  });

  test.for(WAYS)("reviewers, a reset and a reopening count once by %s", async (way) => {
    const log = [
      act("add reviewer", "mon 10:00", AUTHOR, BO),
      act("remove reviewer", "mon 11:00", AUTHOR, BO),
      act("approve", "mon 12:00", COLLEAGUE),
      act("reset", "mon 13:00"),
      act("close", "mon 14:00"),
      act("reopen", "mon 15:00"),
    ];
    const change = { number: 1, createdAt: on("mon 09:00"), log };
    const { repo, world, source, deliver } = await forge({ changes: [change] });
    await deliver(way, ...source.hooks(repo, change));
    expect((await eventsOf(world, key)).slice(2)).toEqual([
      "reviewer_requested 7 11",
      "reviewer_removed 7 11",
      "review_completed approved 8",
      Vendor === GitLab && way.startsWith("hook") ? "review_dismissed 7" : "review_dismissed 7 8",
      "change_closed 7",
      "review_requested 7",
      "change_reopened 7",
    ]);
    expect(await attributesOf(world, { type: "person", id: "acme/user/11" })).toEqual({ key: "@bo" });
    expect(await attributesOf(world, key)).not.toHaveProperty("closed_at");
  });

  test.for(WAYS)("an issue's events count once by %s, and what is removed is cleared", async (way) => {
    const issue: Issue = { number: 2, createdAt: on("mon 09:00"), labels: ["bug"], milestone: "1.0", assignee: BO };
    const { repo, world, source, deliver } = await forge({ issues: [issue] });
    const step = async (moment: string, fields: object, [action, gitHubAction]: string[], by = AUTHOR) => {
      world.now = on(moment) * 1000;
      Object.assign(issue, fields);
      await deliver(
        way,
        source.issueHook(
          repo,
          issue,
          Vendor === GitLab ? { action, by } : ({ action: gitHubAction, sender: by } as object),
        ),
      );
      return attributesOf(world, "acme/api#2");
    };
    await step("mon 09:00", {}, ["open", "opened"]);
    expect(await step("tue 09:00", { closedAt: on("tue 09:00") }, ["close", "closed"], COLLEAGUE)).toMatchObject({
      labels: ["bug"],
      closed_at: "2026-05-26T09:00:00.000Z",
      ...((Vendor === GitHub || way !== "hook") && { milestone: "1.0" }),
    });
    // The history dates the closing a second later than the issue did.
    const reopened = [on("tue 09:00:01"), on("wed 09:00")];
    const { url, ...rest } = await step(
      "wed 09:00",
      { reopened, closedAt: undefined, labels: [], milestone: undefined },
      ["reopen", "reopened"],
    );
    expect(rest).toEqual({ key: "acme/api#2", labels: [], created_at: "2026-05-25T09:00:00.000Z" });
    expect(await eventsOf(world, "acme/api#2")).toEqual([
      "work_item_opened 7",
      "work_item_closed 8",
      "work_item_reopened 7",
    ]);
    expect(await attributesOf(world, { type: "person", id: "acme/user/11" })).toEqual({ key: "@bo" });
  });

  test("an erased person does not come back as an author, an actor or a reviewer", async () => {
    const change: Change = {
      number: 1,
      createdAt: on("mon 09:00"),
      log: [act("add reviewer", "mon 10:00", AUTHOR, BO)],
    };
    const { repo, world, source, poll, deliver } = await forge({ changes: [change] });
    await poll();
    await world.runtime.erase(AGENT, { subject: { type: "person", id: "acme/user/11" } });
    const at = world.now / 1000;
    change.log.push({ action: "approve", at, by: BO }, { action: "add reviewer", at: at + 1000, whom: BO });
    repo.changes.push({ number: 2, createdAt: at, author: BO, log: [] });
    await deliver("hook poll", ...repo.changes.flatMap((one) => source.hooks(repo, one)));
    expect(await world.exported()).not.toMatch(/user\/11|@bo/);
    expect(await eventsOf(world, key)).toContain("review_completed approved");
  });
});

test.for(WAYS)("Jira: an issue's details, author and events by %s", async (way) => {
  const log = ["In Arbeit", "Fertig", "Offen", "Prüfung", "Fertig"].map((status, n) => ({
    at: on(`tue 1${n}:00`),
    status,
  }));
  const issue = { id: 1, key: "ENG-1", createdAt: on("mon 09:00"), labels: ["bug"], version: "1.0", log };
  const [world, source] = await Promise.all([World.open(newSqlite()), started(new Jira(["ENG"], [issue]))]);
  const { poll, hook } = connect(world, source);
  for (const step of way.split(" ")) await (step === "poll" ? poll() : hook(...source.hooks(issue)));
  expect(await eventsOf(world, "ENG-1")).toEqual([
    "work_item_opened a1",
    "work_item_closed b2",
    "work_item_reopened b2",
    "work_item_closed b2",
  ]);
  expect(await attributesOf(world, "ENG-1")).toMatchObject({
    labels: ["bug"],
    milestone: "1.0",
    closed_at: "2026-05-26T14:00:00.250Z",
    url: `${source.url}/browse/ENG-1`,
  });
  expect((await world.call("inspect", { entity: { type: "person", id: "acme/user/a1" } })).entity.name).toBe(
    "Ana Reporter",
  );
  expect(await world.exported()).not.toContain(PRIVATE_TEXT);
});
