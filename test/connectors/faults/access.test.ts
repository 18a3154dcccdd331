import { describe, expect, test } from "vitest";
import { connectionSchema, connectorOf, producerFor } from "../../../src/connectors/connection.js";
import { connect, on, started } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import { times } from "../../support/facts.js";
import { Backstage, descriptor } from "../../support/stand-ins/backstage.js";
import { repository } from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import { Jira } from "../../support/stand-ins/jira.js";
import { AGENT, CLEARED, holding, World } from "../../support/world.js";

const CHANGES = { type: "software.change" };
const ISSUES = { type: "software.work_item" };
const OUTSIDER = holding("colleague");
const DAY_MS = 86_400_000;
const VENDORS = [
  ["GitLab", GitLab],
  ["GitHub", GitHub],
] as const;

const change = (number: number, createdAt = on("mon 09:00")) => ({ number, createdAt, log: [] as any[] });
const nowMs = (world: World) => world.now / 1000;

async function forget(world: World, system: string, prefix: string) {
  const source = { system, instance: "acme" };
  const { checkpoints } = await world.runtime.readCheckpoints(AGENT, { source, prefix });
  expect(checkpoints).not.toEqual([]);
  await world.runtime.writeCheckpoints(AGENT, {
    source,
    checkpoints: checkpoints.map(({ key }) => ({ key, value: null })),
  });
}

/** Does what `sensus serve` does at its start for a connection with hooks alone. */
function start(world: World, settings: object) {
  const connection: any = { name: "acme", ...connectionSchema.parse(settings) };
  return connectorOf(connection).start?.(
    connection,
    producerFor(connection, world.runtime.sinkFor(AGENT), () => world.now),
  );
}

onBothDatabases((newDatabase) => {
  async function setUp<Source extends GitLab | GitHub | Jira | Backstage>(standIn: Source, config?: object) {
    const [world, source] = await Promise.all([World.open(newDatabase()), started(standIn)]);
    return { world, source, ...connect(world, source, config) };
  }

  test.for([true, false])("racing hooks do not decide an issue's access for good: confidential is %s", async (last) => {
    const repo = repository(42, "acme/api");
    const { world, source, hook } = await setUp(new GitLab([repo]));
    for (let number = 1; number <= 4; number++) {
      const state = (moment: string, confidential: boolean) =>
        source.issueHook(repo, { number, createdAt: on("mon 09:00"), updatedAt: on(moment), confidential });
      const racing = [state("wed 09:00", !last), state("tue 09:00", last)];
      await hook(state("mon 10:00", last));
      await Promise.all((number % 2 ? racing : racing.reverse()).map((one) => hook(one)));
      expect((await world.ids(ISSUES)).includes(`acme/42#${number}`)).toBe(last);
      await hook(state("thu 09:00", last));
    }
    expect([(await world.ids(ISSUES)).length, (await world.ids(ISSUES, CLEARED)).length]).toEqual([last ? 0 : 4, 4]);
  });

  test("an issue is hidden even if the rest of its hook is refused", async () => {
    const issue = { number: 1, createdAt: on("mon 09:00") };
    const repo = repository(42, "acme/api", { issues: [issue, { ...issue, number: 2 }] });
    const { world, poll, tryPoll } = await setUp(new GitLab([repo]));
    await poll();
    Object.assign(issue, { confidential: true, updatedAt: nowMs(world) + DAY_MS });
    repo.issues.push({ number: 3, createdAt: nowMs(world) });
    expect((await tryPoll()).failures).toMatchObject([{ cause: expect.stringContaining("minutes ahead") }]);
    expect((await world.ids(ISSUES)).sort()).toEqual(["acme/42#2", "acme/42#3"]);
  });

  test("without its checkpoint, a late hook does not open a confidential issue, and a poll does", async () => {
    const issue = { number: 1, createdAt: on("mon 09:00") };
    const repo = repository(42, "acme/api", { issues: [{ ...issue, updatedAt: on("wed 09:00") }] });
    const { world, source, hook, poll } = await setUp(new GitLab([repo]));
    await hook(source.issueHook(repo, { ...issue, updatedAt: on("tue 09:00"), confidential: true }));
    await forget(world, "gitlab", "item/");
    await hook(source.issueHook(repo, issue), source.issueHook(repo, issue));
    expect(await world.ids(ISSUES)).toEqual([]);
    await poll();
    expect(await world.ids(ISSUES)).toEqual(["acme/42#1"]);
  });

  test("a Jira issue whose security level changes without an update follows it both ways", async () => {
    const issue = { id: 1, key: "ENG-1", createdAt: on("mon 09:00"), log: [], security: false };
    const { world, poll } = await setUp(new Jira(["ENG"], [issue]));
    for (const security of [false, true, false]) {
      issue.security = security;
      await poll({ reconcile: true });
      expect(await world.ids(ISSUES)).toEqual(security ? [] : ["acme/1"]);
    }
  });

  test.for([
    ["public", "enabled", 1],
    ["public", "private", 0],
    ["internal", "enabled", 1],
  ] as const)(
    "hooks alone keep a %s GitLab project to readers, until a poll finds its merge requests %s",
    async ([visibility, level, seen]) => {
      const repo = repository(42, "acme/api", {
        visibility,
        changes: [change(1)],
        extra: { merge_requests_access_level: level },
      });
      const { world, source, hook, poll } = await setUp(new GitLab([repo]));
      await hook(...source.hooks(repo, change(1)));
      expect([await world.ids({}, OUTSIDER), await world.ids(CHANGES)]).toEqual([[], ["acme/42!1"]]);
      await poll();
      expect(await world.ids(CHANGES, OUTSIDER)).toHaveLength(seen);
      await hook(...source.hooks(repo, change(2, nowMs(world) + 1000)));
      expect(await world.ids(CHANGES, OUTSIDER)).toHaveLength(2 * seen);
    },
  );

  describe.for(VENDORS)("%s", ([name, Vendor]) => {
    describe.for(["hook", "poll"])("by %s", (way) => {
      test.for(["the person 42 is erased", "its team is erased", "its checkpoint is lost"])(
        "a renamed project stays with its readers when %s",
        async (loss) => {
          const repo = repository(42, "acme/old", { visibility: "public", changes: [change(1)] });
          const config = { project_readers: { "acme/old": ["team:security"] }, owners: { "acme/*": "payments" } };
          const { world, source, hook, poll } = await setUp(new Vendor([repo]), config);
          await poll();
          repo.path = "acme/new";
          await poll();
          const subject = loss.includes("42")
            ? { type: "person", id: "42" }
            : { type: "organization.team", id: "payments" };
          await (loss.includes("lost")
            ? forget(world, name.toLowerCase(), "place/")
            : world.runtime.erase(AGENT, { subject }));
          if (loss.includes("42")) expect(await world.exported()).toContain("place/acme/42");
          for (const number of [2, 3]) {
            const next = change(number, nowMs(world) + 1000);
            repo.changes.push(next);
            await (way === "poll" ? poll() : hook(...source.hooks(repo, next)));
          }
          expect([await world.ids({}, OUTSIDER), await world.ids()]).toEqual([[], []]);
          expect(await world.ids(CHANGES, holding("team:security"))).toHaveLength(3);
        },
      );

      test("readers and project_readers apply to the past in both directions", async () => {
        const closed = repository(42, "acme/api", { changes: [change(1)] });
        const open = repository(43, "acme/web", { visibility: "public", changes: [change(1)] });
        const first = { project_readers: { "acme/web": ["team:web"] } };
        const { world, source, poll } = await setUp(new Vendor([closed, open]), first);
        await poll();
        const seenUnder = async (config: object) => {
          const connection = connect(world, source, config);
          await (way === "poll" ? connection.poll() : start(world, connection.settings));
          const readers = [AGENT, holding("team:eng"), holding("team:web")];
          return Promise.all(
            readers.map(async (one) =>
              (await world.ids(CHANGES, one))
                .map((id) => id.slice(5, 7))
                .sort()
                .join(),
            ),
          );
        };
        expect(await seenUnder(first)).toEqual(["42", "", "43"]);
        expect(await seenUnder({ ...first, readers: ["role:agent", "team:eng"] })).toEqual(["42", "42", "43"]);
        expect(await seenUnder({ readers: ["team:eng"] })).toEqual(["43", "42,43", "43"]);
        expect(await seenUnder({ project_readers: { "acme/*": ["team:web"] } })).toEqual(["", "", "42,43"]);
        expect(await seenUnder({})).toEqual(["42,43", "43", "43"]);
      });
    });

    test("a redelivered hook from when a project was private leaves it open", async () => {
      const repo = repository(42, "acme/api");
      const { world, source, hook, poll } = await setUp(new Vendor([repo]));
      const early = source.hooks(repo, change(1));
      await hook(...early);
      Object.assign(repo, { visibility: "public", changes: [change(1), change(2)] });
      await poll();
      const seen = await world.ids(CHANGES, OUTSIDER);
      await hook(...early);
      expect([seen.length > 0, await world.ids(CHANGES, OUTSIDER)]).toEqual([true, seen]);
      repo.visibility = "private";
      await hook(...source.hooks(repo, change(3, nowMs(world))));
      expect(await world.ids({}, OUTSIDER)).toEqual([]);
    });

    test.for([2, 60])("one of %i issues that were closed before the backfill period is found gone", async (count) => {
      const issues = times(count, (n) => ({ number: n + 1, createdAt: on("mon 09:00"), closedAt: on("tue 09:00") }));
      const repo = repository(42, "acme/api", { issues });
      const { world, source, poll } = await setUp(new Vendor([repo]));
      await poll();
      world.wait(400 * 86_400);
      await poll();
      issues.pop();
      source.requests.length = 0;
      world.wait(86_400);
      await poll();
      expect(await world.ids(ISSUES)).toHaveLength(count - 1);
      expect((await world.attempt("inspect", { entity: `acme/42#${count}` })).entity?.lifecycle).toBe(
        name === "GitLab" ? undefined : "deleted",
      );
      expect(source.requests.filter(({ url }) => url.pathname.includes("/issues")).length).toBeLessThanOrEqual(4);
    });
  });

  test("new readers get a confidential issue's past only with clearance", async () => {
    const repo = repository(42, "acme/api", {
      visibility: "public",
      issues: [{ number: 1, createdAt: on("mon 09:00"), confidential: true }],
    });
    const { world, source, poll } = await setUp(new GitLab([repo]));
    await poll();
    await connect(world, source, { readers: ["team:eng"] }).poll();
    const cleared = { ...CLEARED, reader: { ...CLEARED.reader, principals: ["team:eng"] } };
    expect(await Promise.all([CLEARED, holding("team:eng"), cleared].map((one) => world.ids(ISSUES, one)))).toEqual([
      [],
      [],
      ["acme/42#1"],
    ]);
  });

  test("a catalog's readers apply to the past in both directions", async () => {
    const catalog = new Backstage([descriptor("Component", "api", { owner: "payments" })]);
    const { world, source, poll } = await setUp(catalog, { readers: ["role:agent"] });
    await poll();
    const [, firstFact = ""] =
      /"observation_id":"(acme[^\n"]*)"[^\n]*"entity.observed"/.exec(await world.exported()) ?? [];
    const seenUnder = async (readers?: string[]) => {
      await connect(world, source, { readers }).poll();
      const sees = (reader: any) =>
        world.runtime.getObservation(reader, firstFact).then(
          () => true,
          () => false,
        );
      return Promise.all([AGENT, holding("team:eng"), OUTSIDER].map(sees));
    };
    expect(await seenUnder(["role:agent"])).toEqual([true, false, false]);
    expect(await seenUnder(["team:eng"])).toEqual([false, true, false]);
    expect(await seenUnder()).toEqual([true, true, true]);
    expect(await seenUnder(["role:agent"])).toEqual([true, false, false]);
  });
});
