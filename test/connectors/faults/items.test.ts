import { describe, expect, test } from "vitest";
import { connect, edgesOf, on, staleCauses, started } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import {
  DAY_MS,
  eventsOf,
  FORGES,
  forge,
  HOUR_MS,
  nowMs,
  openSignals,
  openTitles,
  WAYS,
} from "../../support/forges.js";
import {
  type Action,
  AUTHOR,
  COLLEAGUE,
  commitOf,
  type Issue,
  MARKED_BOT,
  person,
  repository,
} from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import { Jira, type JiraIssue } from "../../support/stand-ins/jira.js";
import { CLEARED, World } from "../../support/world.js";

const ISSUES = { type: "software.work_item" };
const act = (action: Action["action"], moment: string, by = AUTHOR): Action => ({ action, at: on(moment), by });
const change = (...log: Action[]) => ({ number: 1, createdAt: on("mon 09:00"), log });
const reviews = async (world: World, key: string) =>
  (await eventsOf(world, key, "review_completed")).map(
    ({ occurred_at, data }) => `${occurred_at.slice(8, 16)} ${data.attributes.verdict}`,
  );
const assignments = async (world: World, key: string) =>
  (await eventsOf(world, key, "assignee")).map(({ occurred_at, data }) => `${occurred_at.slice(0, 10)} ${data.value}`);

onBothDatabases((newDatabase) => {
  describe.for(FORGES)("%s", ([name, Vendor, sign]) => {
    const key = `acme/api${sign}1`;

    test.for(["hook", "hook backwards", "poll hook", "hook poll"])(
      "reopening with a comment is no review, by %s",
      async (ways) => {
        const log = [
          act("close", "mon 10:00"),
          act("reopen", "tue 10:00", COLLEAGUE),
          act("comment", "tue 10:00", COLLEAGUE),
          act("comment", "tue 14:00", COLLEAGUE),
        ];
        const { world, hooks, hook, deliver } = await forge(Vendor, newDatabase, { changes: [change(...log)] });
        if (ways === "hook backwards") await hook(...hooks().reverse());
        else for (const way of ways.split(" ")) await deliver(way as "hook");
        expect(await reviews(world, key)).toEqual(["26T14:00 commented"]);
      },
    );

    test.for(WAYS)("by %s, a draft that was approved does not wait for review once it is ready", async (way) => {
      const log = [act("approve", "mon 10:00", COLLEAGUE), act("ready", "mon 11:00")];
      const { world, deliver } = await forge(Vendor, newDatabase, { changes: [{ ...change(...log), draft: true }] });
      await deliver(way);
      expect(await openSignals(world)).toMatchObject([{ type: "software.merge_overdue" }]);
    });

    test.for(WAYS)("verdicts, pushes and the author's replies come by %s, and count once", async (way) => {
      const log = [
        act("reject", "mon 10:00", COLLEAGUE),
        act("push", "mon 11:00"),
        act("comment", "mon 12:00"),
        act("approve", "mon 13:00", COLLEAGUE),
      ];
      const { world, deliver } = await forge(Vendor, newDatabase, { changes: [change(...log)] });
      for (const next of [way, ...WAYS]) {
        await deliver(next);
        expect(await reviews(world, key)).toEqual(["25T10:00 changes_requested", "25T13:00 approved"]);
        const commit = name === "GitLab" ? commitOf(101).slice(0, 8) : commitOf(101);
        expect((await eventsOf(world, key, "change_pushed", "author_replied")).map(({ data }) => data)).toMatchObject([
          { type: "software.change_pushed", actor: { id: "acme/user/7" }, attributes: { commit } },
          { type: "software.author_replied", actor: { id: "acme/user/7" } },
        ]);
      }
    });

    test.for(WAYS)(
      "by %s, a change that only a bot touches is dormant, and one that its author works on is not",
      async (way) => {
        const logs = [
          act("retitle", "fri 09:00", MARKED_BOT),
          act("comment", "fri 09:00", MARKED_BOT),
          act("push", "fri 09:00"),
          act("comment", "fri 09:00"),
        ];
        const changes = logs.map((last, n) => ({
          number: n + 1,
          createdAt: on("mon 09:00") - 100 * DAY_MS,
          log: [last],
        }));
        const { world, deliver } = await forge(Vendor, newDatabase, { changes });
        await deliver(way);
        await world.runtime.settle("default");
        expect((await world.call("observe")).signals).toMatchObject([{ count: 2, dormant: 2 }]);
      },
    );

    test.for(WAYS)("by %s, touching an issue does not date its old assignment, and a new one is dated", async (way) => {
      const issue: Issue = {
        number: 5,
        createdAt: Date.parse("2022-01-03T00:00Z"),
        updatedAt: on("mon 09:00"),
        assignee: AUTHOR,
      };
      const { world, source, repo, poll, hook } = await forge(Vendor, newDatabase, { issues: [issue] });
      for (const assignee of [AUTHOR, AUTHOR, COLLEAGUE]) {
        issue.assignee = assignee;
        await (way === "poll" ? poll() : hook(source.issueHook(repo, issue)));
        issue.updatedAt = nowMs(world);
      }
      expect(await assignments(world, "acme/api#5")).toEqual([
        "2022-01-03 @author",
        expect.stringMatching(/^2026-06-\d+ @colleague/),
      ]);
    });

    test("a quiet repository's only issue is deleted", async () => {
      const { world, repo, poll } = await forge(Vendor, newDatabase, {
        issues: [{ number: 5, createdAt: on("mon 09:00") }],
      });
      await poll();
      repo.issues.pop();
      await poll({ reconcile: true });
      expect([await world.ids(ISSUES, CLEARED), await staleCauses(world)]).toEqual([[], ""]);
    });

    test("a repository that switches changes off is skipped, and its changes stop waiting", async () => {
      const { world, repo, poll } = await forge(Vendor, newDatabase, {
        changes: [change(), { ...change(), number: 2 }],
      });
      await poll();
      expect(await openTitles(world)).toHaveLength(2);
      repo.extra = { has_pull_requests: false, merge_requests_access_level: "disabled" };
      await poll();
      await poll({ reconcile: true });
      expect(await openTitles(world)).toEqual([]);
    });
  });

  test.for(WAYS)("GitLab's own accounts do not review, by %s", async (way) => {
    const logins = [
      "GitLabDuo",
      "GitLab-Security-Bot",
      "support-bot",
      "alert-bot",
      "automation-bot",
      "GitLab-Admin-Bot",
      "support-bot1",
    ];
    const log = logins.map((login, n) => act("comment", `mon 1${n}:00`, person(50 + n, login)));
    const { world, source, deliver } = await forge(GitLab, newDatabase, {
      changes: [change(...log, act("comment", "tue 09:00", person(70, "talbot")))],
    });
    await deliver(way);
    expect(await reviews(world, "acme/api!1")).toEqual(["26T09:00 commented"]);
    await connect(world, source, { people: ["support-bot1"] }).poll();
    expect(await reviews(world, "acme/api!1")).toEqual(["25T16:00 commented", "26T09:00 commented"]);
  });

  test("a GitLab approval that does not move the update time is dated by its hook's arrival, once", async () => {
    const { world, source, repo, hook, poll } = await forge(GitLab, newDatabase);
    const createdAt = nowMs(world);
    const retitle: Action = { action: "retitle", at: createdAt + HOUR_MS };
    const life = (at: number) => ({
      number: 1,
      createdAt,
      log: [retitle, { action: "approve", at, by: COLLEAGUE } as const],
    });
    const hooks = source.hooks(repo, life(retitle.at));
    world.wait(3600);
    await hook(...hooks.slice(0, 2));
    world.wait(5 * 3600);
    await hook(...hooks.slice(2), ...hooks);
    const expected = [`${new Date(createdAt + 6 * HOUR_MS).toISOString().slice(8, 16)} approved`];
    expect(await reviews(world, "acme/api!1")).toEqual(expected);
    repo.changes.push(life(createdAt + 6 * HOUR_MS));
    await poll();
    expect(await reviews(world, "acme/api!1")).toEqual(expected);
  });

  test("a poll joins a transferred GitHub issue to its successor", async () => {
    const issue: Issue = { number: 1, createdAt: on("mon 09:00") };
    const { world, source, poll } = await forge(GitHub, newDatabase, { issues: [issue] });
    await poll();
    issue.transferredTo = ["acme/web", 7];
    source.repositories.push(repository(43, "acme/web", { issues: [{ number: 7, createdAt: issue.createdAt }] }));
    await poll({ reconcile: true });
    expect(await world.ids({ ...ISSUES, scope: "acme/web" })).toEqual(["acme/42#1", "acme/43#7"]);
    expect(await world.ids({ ...ISSUES, scope: "acme/api" })).toEqual([]);
    expect(await edgesOf(world, "acme/api#1")).toEqual([
      expect.stringMatching(/^identity.same_as . acme\/43#7$/),
      "software.authored_by > acme/user/7",
    ]);
  });

  describe.for(WAYS)("Jira, by %s", (way) => {
    async function given(
      issuesAt: (daysAgo: (days: number) => number) => Omit<JiraIssue, "id" | "key" | "createdAt">[],
    ) {
      const world = await World.open(newDatabase());
      const now = nowMs(world);
      const daysAgo = (days: number) => now - days * DAY_MS;
      const issues = issuesAt(daysAgo).map((one, n) => ({
        id: n + 1,
        key: `ENG-${n + 1}`,
        createdAt: daysAgo(60),
        ...one,
      }));
      const source = await started(new Jira(["ENG"], issues));
      source.deletedStatuses = ["Geparkt"];
      const connection = connect(world, source);
      await (way === "poll" ? connection.poll() : connection.hook(...issues.flatMap((one) => source.hooks(one))));
      return { world, source, issues, ...connection };
    }

    test("time in a status that was since deleted is not time in progress", async () => {
      const { world } = await given((ago) => [
        {
          log: [
            { at: ago(40), status: "In Arbeit" },
            { at: ago(39), status: "Geparkt" },
            { at: ago(1), status: "In Arbeit" },
          ],
        },
        { log: [{ at: ago(40), status: "In Arbeit" }] },
      ]);
      expect(await openSignals(world)).toMatchObject([{ subject: { id: "acme/2" } }]);
    });

    test("a poll ends the Signals of an archived project, and does not search it", async () => {
      const { world, source, poll } = await given((ago) => [{ log: [{ at: ago(40), status: "In Arbeit" }] }]);
      expect(await openTitles(world)).toHaveLength(1);
      source.archived = ["ENG"];
      await poll({ reconcile: true });
      expect([await openTitles(world), await world.ids(ISSUES)]).toEqual([[], ["acme/1"]]);
    });

    test("an epic does not stall, whatever it is called", async () => {
      const types = [{ name: "Epic" }, { name: "Vorhaben", hierarchyLevel: 1 }, { name: "Story", hierarchyLevel: 0 }];
      const { world } = await given((ago) =>
        types.map((type) => ({ type, log: [{ at: ago(50), status: "In Arbeit" }, { at: ago(1) }] })),
      );
      expect(await openSignals(world)).toMatchObject([{ subject: { id: "acme/3" } }]);
    });

    test("an edit does not date an old assignment", async () => {
      const { world } = await given((ago) => [{ log: [{ at: ago(50), assignee: "One" }, { at: ago(1) }] }]);
      expect(await assignments(world, "ENG-1")).toEqual([expect.stringMatching(/^2026-04-\d+ One/)]);
    });
  });
});
