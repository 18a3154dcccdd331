import { describe, expect, test } from "vitest";
import { on, staleCauses } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import { times } from "../../support/facts.js";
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
import { commitOf, type Run } from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import type { World } from "../../support/world.js";

/** Runs ten minutes apart, numbered from 1. */
const runs = (...all: Partial<Run>[]): Run[] =>
  all.map((run, n) => ({ id: n + 1, at: on("thu 09:00") + n * 600_000, ok: false, ...run }));
const repeated = (count: number, ...some: Partial<Run>[]) => times(count, () => some).flat();
const results = async (world: World, type = "pipeline_finished") =>
  (await eventsOf(world, "acme/api", type)).map(({ data }) => data.attributes.result);
const retries = [false, true, false].map((ok, n) => ({ at: on("thu 10:00") + n * HOUR_MS, ok }));

onBothDatabases((newDatabase) => {
  describe.for(WAYS)("by %s", (way) => {
    async function given(Vendor: typeof GitLab | typeof GitHub, fields: object) {
      const all = await forge(Vendor, newDatabase, fields);
      await all.deliver(way);
      return all;
    }

    test("GitHub: a passing workflow does not hide a failing one, even of the same name", async () => {
      const pipelines = runs(...repeated(20, {}, { workflow: "Lint", ok: true }), { file: "other.yml", ok: true });
      const { world } = await given(GitHub, { pipelines });
      expect(await openSignals(world)).toMatchObject([
        { severity: "warning", title: expect.stringMatching(`CI .*20 times.*${commitOf(1).slice(0, 8)}`) },
      ]);
    });

    test("GitHub: run-name makes no new check, and a renamed workflow's pass ends the old name's failure", async () => {
      const { world, repo, deliver } = await given(GitHub, { pipelines: runs({ runName: "a" }, { runName: "b" }) });
      expect(await openTitles(world)).toEqual([expect.stringMatching(/CI .*2 times/)]);
      repo.pipelines.push({ id: 9, at: nowMs(world), ok: true, workflow: "Build", file: "ci.yml" });
      await deliver(way);
      expect(await openTitles(world)).toEqual([]);
    });

    test("GitHub: Dependabot's jobs and transient environments are no checks", async () => {
      const { world } = await given(GitHub, {
        pipelines: runs({ ok: true }, ...repeated(5, { trigger: "dynamic", workflow: "Dependabot Updates" })),
        deployments: runs(
          ...["a", "b"].map((environment) => ({ environment, extra: { transient_environment: true } })),
        ),
      });
      expect([await openTitles(world), await results(world)]).toEqual([[], ["success"]]);
    });

    test("GitHub: each attempt of a run, and each status of a deployment, is a result", async () => {
      const { world } = await given(GitHub, { pipelines: runs({ retries }), deployments: runs({ retries }) });
      for (const type of ["pipeline_finished", "deployment_finished"])
        expect(await results(world, type)).toEqual(["failure", "failure", "success", "failure"]);
      expect(await openTitles(world)).toHaveLength(2);
    });

    test("GitHub: a re-run four days and 150 runs later is recorded, as is its first attempt", async () => {
      const pipelines = runs({}, ...repeated(150, { ok: true }));
      const { world, source, repo, poll, hook } = await forge(GitHub, newDatabase, { pipelines });
      await (way === "poll" ? poll() : hook(...source.runHooks(repo).slice(0, 2)));
      world.wait(4 * 24 * 3600);
      Object.assign(pipelines[0] as Run, { retries: [{ at: nowMs(world), ok: true }] });
      await (way === "poll" ? poll() : hook(...source.runHooks(repo).slice(1, 2)));
      const own = (await eventsOf(world, "acme/api", "pipeline_finished")).filter(
        ({ data }) => data.attributes.commit === commitOf(1),
      );
      expect(own.map(({ data }) => data.attributes)).toMatchObject([
        { attempt: 1, result: "failure" },
        { attempt: 2, result: "success" },
      ]);
    });

    test("GitLab: a pipeline that is retried under one id has four results, and is red", async () => {
      const { world, repo, deliver, poll } = await given(GitLab, { pipelines: runs({}) });
      const tried: Run["retries"] = [];
      Object.assign(repo.pipelines[0] as Run, { retries: tried });
      for (const ok of [false, true, false]) {
        tried.push({ at: nowMs(world) + 250, ok });
        world.wait(60);
        await deliver(way);
      }
      world.wait(3 * 3600);
      await poll();
      expect(await results(world)).toEqual(["failure", "failure", "success", "failure"]);
      expect(await openTitles(world)).toHaveLength(1);
    });

    describe.for(FORGES)("%s", ([, Vendor]) => {
      test("a passing schedule does not hide failing pushes, and a cancelled run ends nothing", async () => {
        const cancelled = { extra: { status: "canceled", conclusion: "cancelled" } };
        const pipelines = runs(...repeated(6, {}, { trigger: "schedule", ok: true }), cancelled);
        const { world } = await given(Vendor, { pipelines });
        expect(await openTitles(world)).toEqual([expect.stringMatching(/^(CI|Pipeline) on .*6 times/)]);
        expect((await results(world)).at(-1)).toBe("cancelled");
      });

      test("staging does not hide production, which is still red after the weekend", async () => {
        const { world } = await given(Vendor, {
          deployments: runs(...repeated(3, { environment: "staging", ok: true }, {})),
        });
        world.wait(5 * 24 * 3600);
        const { quiet, signals } = await world.call("observe");
        expect([quiet, signals]).toMatchObject([false, [{ title: expect.stringMatching(/production .*3 times/) }]]);
      });

      test("previews, and a change's pipelines from a branch named main, are no checks", async () => {
        const { world } = await given(Vendor, {
          pipelines: runs(...repeated(3, { trigger: "change" })),
          deployments: runs({ environment: "review/one" }, { environment: "review/two" }, { ok: true }),
        });
        expect([await openTitles(world), await results(world)]).toEqual([[], []]);
      });

      test("a run that was started by hand is red until its workflow next passes", async () => {
        const { world, repo, deliver } = await given(Vendor, { pipelines: runs({ trigger: "manual" }) });
        expect(await openTitles(world)).toHaveLength(1);
        repo.pipelines.push({ id: 9, at: nowMs(world), ok: true, trigger: "schedule" });
        await deliver(way);
        expect(await openTitles(world)).toEqual([]);
      });

      test("a poll ends the check of an environment that is gone, and not when it may not ask", async () => {
        const { world, source, repo, poll } = await given(Vendor, { deployments: runs({}, { environment: "old" }) });
        repo.removed.push("old");
        source.fault = ({ url }) => (url.pathname.endsWith("/environments") ? { status: 403 } : undefined);
        await poll();
        expect(await openTitles(world)).toHaveLength(2);
        source.fault = () => undefined;
        await poll();
        await poll({ reconcile: true });
        expect(await openTitles(world)).toEqual([expect.stringContaining("production")]);
        expect(await results(world, "deployment_finished")).toEqual(["failure", "failure", "removed"]);
      });
    });
  });

  test.for(["poll", "hook poll", "poll hook poll"])(
    "GitLab: a passing schedule does not hide a failing one, and each run counts once, by %s",
    async (ways) => {
      const [nightly, hourly] = [
        { trigger: "schedule", schedule: 2 } as const,
        { trigger: "schedule", ok: true } as const,
      ];
      const pipelines = runs(...repeated(2, nightly, hourly));
      const { world, repo, deliver, poll } = await forge(GitLab, newDatabase, { pipelines });
      for (const way of ways.split(" ")) await deliver(way as "hook");
      expect(await results(world)).toEqual(["failure", "success", "failure", "success"]);
      repo.pipelines.push({ id: 9, at: nowMs(world), ...hourly });
      await deliver("hook");
      expect(await openTitles(world)).toEqual([expect.stringMatching(/schedule, #2.*2 times/)]);
      if (ways === "poll") repo.removed.push("#2");
      else repo.pipelines.push({ id: 10, at: nowMs(world), ...nightly, ok: true });
      await poll();
      expect(await openTitles(world)).toEqual([]);
    },
  );

  test("a new run's hook has no duplicates, and a repeated one only its own", async () => {
    const { hook, hooks } = await forge(GitLab, newDatabase, { pipelines: runs({}) });
    expect([await hook(...hooks()), await hook(...hooks())].flat()).toMatchObject([
      { duplicates: 0 },
      { accepted: 0, duplicates: 1 },
    ]);
  });

  test("GitHub: the next poll sees that a red workflow was deleted, or that its old run was repeated", async () => {
    const pipelines = runs({ workflow: "Old" }, {}, ...repeated(3, { workflow: "Lint", ok: true }));
    const { world, source, repo, poll } = await forge(GitHub, newDatabase, { pipelines });
    source.pageSize = 2;
    await poll();
    expect(await openTitles(world)).toHaveLength(2);
    repo.removed.push("Old");
    Object.assign(pipelines[1] as Run, { retries: [{ at: nowMs(world), ok: true }] });
    await poll();
    expect(await openTitles(world)).toEqual([]);
  });

  describe.for(FORGES)("%s", ([name, Vendor]) => {
    test("a hook and a poll describe a run alike, and it counts once", async () => {
      const stories = [];
      for (const ways of [WAYS, WAYS.toReversed()]) {
        const { world, deliver } = await forge(Vendor, newDatabase, { pipelines: runs({}), deployments: runs({}) });
        for (const way of ways) await deliver(way);
        const events = await eventsOf(world, "acme/api", "pipeline_finished", "deployment_finished");
        stories.push(
          events.map(({ data }) => data.attributes).sort((a, b) => Object.keys(b).length - Object.keys(a).length),
        );
      }
      const own =
        name === "GitHub" ? { workflow: "CI", workflow_file: "ci.yml", attempt: 1 } : { workflow: "Pipeline" };
      const both = { result: "failure", commit: commitOf(1) };
      const expected = [
        { ...both, ...own, trigger: "push", branch: "main", duration_seconds: 60 },
        { ...both, environment: "production" },
      ];
      expect(stories).toEqual([expected, expected]);
    });

    test("archiving a repository ends its checks and its changes' waits", async () => {
      const changes = [{ number: 1, createdAt: on("mon 09:00") - 7 * DAY_MS, log: [] }];
      for (const way of name === "GitHub" ? WAYS : ["poll"]) {
        const { world, source, repo, poll, hook } = await forge(Vendor, newDatabase, { changes, pipelines: runs({}) });
        await poll();
        expect(await openTitles(world)).toHaveLength(2);
        repo.extra = { archived: true, updated_at: new Date(nowMs(world) + 1000).toISOString() };
        await (way === "poll" ? poll() : hook((source as GitHub).hook(repo, "repository", { action: "archived" })));
        expect([await openTitles(world), await staleCauses(world)]).toEqual([[], ""]);
      }
    });
  });
});
