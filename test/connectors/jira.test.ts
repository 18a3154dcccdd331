import { describe, expect, test } from "vitest";
import { connect, edgesOf, on, staleCauses, started } from "../support/connectors.js";
import { onBothDatabases } from "../support/databases.js";
import { times } from "../support/facts.js";
import { Jira, type JiraIssue } from "../support/stand-ins/jira.js";
import { PRIVATE_TEXT } from "../support/stand-ins/server.js";
import { CLEARED, holding, World } from "../support/world.js";

const ISSUES = { type: "software.work_item" };

const issues = (count: number) =>
  times(count, (n): JiraIssue => ({ id: n + 1, key: `ENG-${n + 1}`, createdAt: on("mon 09:00") + n, log: [] }));

async function statesOf(world: World, subject: string, field: string) {
  return (await world.items("timeline", { subject, types: [`software.${field}`] })).map(
    ({ occurred_at, data }) => `${occurred_at.slice(8, 13)} ${data.value}`,
  );
}

onBothDatabases((newDatabase) => {
  describe.for([
    ["Cloud", true],
    ["Data Center", false],
  ] as const)("%s", ([, isCloud]) => {
    async function setUp(all: JiraIssue[], config?: object) {
      const [world, source] = await Promise.all([
        World.open(newDatabase()),
        started(new Jira(["ENG", "OPS"], all, isCloud)),
      ]);
      return { world, source, ...connect(world, source, config) };
    }

    test("a long history is whole, and counts once by poll and by hook", async () => {
      const log = [
        { at: on("mon 10:00"), assignee: "Assignee One" },
        { at: on("tue 10:00"), status: "In Arbeit" },
        { at: on("wed 10:00"), status: "Prüfung", assignee: null },
        { at: on("thu 10:00"), status: "Fertig" },
      ];
      const issue = { id: 1, key: "ENG-1024", createdAt: on("mon 09:00"), log };
      const [polled, hooked] = [await setUp([issue]), await setUp([issue])];
      await polled.poll();
      expect(await statesOf(polled.world, "ENG-1024", "lifecycle_stage")).toEqual([
        "25T09 todo",
        "26T10 in_progress",
        "27T10 in_progress",
        "28T10 done",
      ]);
      expect(await statesOf(polled.world, "ENG-1024", "assignee")).toEqual(["25T10 Assignee One", "27T10 undefined"]);
      await hooked.hook(...hooked.source.hooks(issue).reverse());
      await hooked.poll();
      // The assignment's hook also said how the status stood.
      expect(await statesOf(hooked.world, "ENG-1024", "status")).toEqual([
        "25T09 Offen",
        "25T10 Offen",
        "26T10 In Arbeit",
        "27T10 Prüfung",
        "28T10 Fertig",
      ]);
      const { entity } = await polled.world.call("inspect", { entity: "ENG-1024" });
      expect((await polled.world.call("get_evidence", { evidence: entity.evidence[0] })).resolution).toMatchObject({
        capability: "jira.issue.read",
        arguments: { issueIdOrKey: "ENG-1024" },
      });
      expect((await polled.world.exported()) + (await hooked.world.exported())).not.toContain(PRIVATE_TEXT);
    });

    test("short pages are all collected, and an account at UTC−8 misses no update", async () => {
      const { world, source, poll } = await setUp(issues(7));
      source.pageSize = 2;
      await poll();
      expect([(await world.ids(ISSUES)).length, await world.ids({}, holding("colleague"))]).toEqual([7, []]);
      source.issues[0]?.log.push({ at: world.now / 1000 + 1000, status: "In Arbeit" });
      expect((await poll()).counts.items).toBe(1);
      expect((await statesOf(world, "ENG-1", "lifecycle_stage")).at(-1)).toContain("in_progress");
    });

    test("an expired token answers 200 with no issues: an error is shown and nothing is deleted", async () => {
      const { world, source, poll, tryPoll } = await setUp(issues(3));
      await poll();
      const headers = { "x-seraph-loginreason": "AUTHENTICATED_FAILED" };
      for (const expire of [
        () =>
          Object.assign(source, {
            fault: ({ url }: any) =>
              url.pathname.includes("/search") ? { headers, body: { issues: [], isLast: true } } : undefined,
          }),
        () => Object.assign(source, { fault: () => undefined, token: "another" }),
      ]) {
        expire();
        await tryPoll({ reconcile: true });
        expect([await staleCauses(world), (await world.ids(ISSUES)).length]).toEqual([
          expect.stringContaining("The token was refused"),
          3,
        ]);
      }
    });

    test("an issue that moves project has one history, both keys and its new project's readers", async () => {
      const { world, source, poll, hook } = await setUp(issues(2), {
        readers: ["role:agent", "team:eng"],
        project_readers: { OPS: ["role:agent"] },
      });
      await poll();
      const moved = source.issues[0] as JiraIssue;
      moved.log.push({ at: world.now / 1000, key: "OPS-9", status: "In Arbeit" });
      await poll({ reconcile: true });
      await hook(...source.hooks(moved));
      expect([await world.ids({ ...ISSUES, scope: "ENG" }), await world.ids({ ...ISSUES, scope: "OPS" })]).toEqual([
        ["acme/2"],
        ["acme/1"],
      ]);
      expect(await statesOf(world, "ENG-1", "status")).toEqual(await statesOf(world, "OPS-9", "status"));
      expect([(await statesOf(world, "OPS-9", "status")).length, (await edgesOf(world, "OPS-9")).length]).toEqual([
        2, 2,
      ]);
      expect(await world.ids(ISSUES, holding("team:eng"))).toEqual(["acme/2"]);
    });

    test("a security level restricts all of an issue, and a hook that omits it lifts nothing", async () => {
      const { world, source, poll, hook } = await setUp(issues(1));
      await poll();
      const issue = Object.assign(source.issues[0] as JiraIssue, { security: true, log: [{ at: world.now / 1000 }] });
      await poll();
      issue.log.push({ at: world.now / 1000 });
      const [later] = source.hooks({ ...issue, summary: "A breach" }).slice(-1) as any;
      later.body.issue.fields.security = undefined;
      await hook(later);
      expect([await world.ids(ISSUES), await world.ids({ text: "breach" }, CLEARED)]).toEqual([[], ["acme/1"]]);
    });

    test("deletions come by hook, and by reconciling, where the issue may only be hidden", async () => {
      const { world, source, poll, hook } = await setUp(issues(3));
      await poll();
      const [created] = source.hooks(source.issues.shift() as JiraIssue) as any;
      await hook({ ...created, body: { ...created.body, webhookEvent: "jira:issue_deleted" } }, created);
      source.issues.shift();
      await poll({ reconcile: true });
      const deleted = { ...ISSUES, where: [{ field: "lifecycle", op: "eq", value: "deleted" }] };
      expect([await world.ids(ISSUES), await world.ids(deleted), await world.ids(deleted, CLEARED)]).toEqual([
        ["acme/3"],
        ["acme/1"],
        ["acme/1", "acme/2"],
      ]);
    });
  });
});
