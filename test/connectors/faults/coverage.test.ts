import { describe, expect, test } from "vitest";
import { connectionSchema, producerFor } from "../../../src/connectors/connection.js";
import { connect, on, staleCauses } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import { times } from "../../support/facts.js";
import { DAY_MS, eventsOf, FORGES, forge, HOUR_MS, nowMs, openTitles } from "../../support/forges.js";
import { type Change, COLLEAGUE, type Run, repository } from "../../support/stand-ins/forge.js";
import { AGENT, type World } from "../../support/world.js";

/** A change that was reviewed within an hour on each of so many Tuesdays, going back. */
const weekly = (weeks: number) =>
  times(weeks, (n): Change => {
    const createdAt = on("tue 09:00") - n * 7 * DAY_MS;
    const at = createdAt + HOUR_MS;
    return {
      number: n + 1,
      createdAt,
      log: [
        { action: "approve", at, by: COLLEAGUE },
        { action: "merge", at },
      ],
    };
  });

const compare = (world: World, current = "90d", baseline = "180d..90d") =>
  world.call("compare", { metric: "software.review_wait_time", current, baseline });

async function coveredDays(world: World) {
  const { covered_from } = await compare(world, "900d", "999d..900d");
  return Math.round((nowMs(world) - Date.parse(covered_from)) / DAY_MS);
}

const timesSaid = async (world: World) => (await world.exported()).split("sensus.source_coverage").length - 1;

onBothDatabases((newDatabase) => {
  describe.for(FORGES)("%s", ([name, Vendor, sign]) => {
    const isChanges = (url: URL) => /\/(merge_requests|pulls)$/.test(url.pathname);

    test("a window before the backfill has no number, and the default covers two quarters", async () => {
      const createdAt = on("tue 09:00") - 140 * DAY_MS;
      const survivor: Change = {
        number: 99,
        createdAt,
        log: [{ action: "approve", at: createdAt + 5 * HOUR_MS, by: COLLEAGUE }],
      };
      const { world, source, poll } = await forge(
        Vendor,
        newDatabase,
        { changes: [...weekly(30), survivor] },
        { backfill: "80d" },
      );
      await poll();
      expect([await coveredDays(world), (await compare(world)).results]).toMatchObject([
        80,
        [{ current: 1, baseline: null }],
      ]);

      const raised = connect(world, source);
      source.fault = ({ url }) => (isChanges(url) ? { status: 429 } : undefined);
      await raised.tryPoll();
      expect(await coveredDays(world)).toBe(80);
      source.fault = () => undefined;
      await raised.poll();
      const { covered_from, results } = await compare(world);
      expect([covered_from, results]).toMatchObject([undefined, [{ baseline_sample_count: 14 }]]);

      const said = await timesSaid(world);
      world.wait(2 * 24 * 3600);
      await raised.poll();
      await poll();
      expect([await coveredDays(world), await timesSaid(world)]).toEqual([202, said]);
    });

    test("an interrupted backfill covers nothing, even if it sends no last heartbeat", async () => {
      const { world, source, poll, tryPoll } = await forge(Vendor, newDatabase, { changes: weekly(6) });
      const stop = new AbortController();
      source.pageSize = 3;
      source.fault = ({ url, query }) => void (isChanges(url) && query.page === "2" && stop.abort());
      await tryPoll({ patience: { signal: stop.signal } });
      expect([(await world.ids({ type: "software.change" })).length, await coveredDays(world)]).toEqual([3, 0]);
      world.wait(2 * 24 * 3600);
      source.fault = ({ url, query }) => (isChanges(url) && query.page === "2" ? { status: 429 } : undefined);
      await tryPoll();
      expect([await coveredDays(world), await timesSaid(world)]).toEqual([2, 1]);
      source.fault = () => undefined;
      await poll();
      expect(await coveredDays(world)).toBe(200);
    });

    test("a project that is added holds coverage back while it is read, but not if it is young, refused or keeps failing", async () => {
      const { world, source, poll, tryPoll } = await forge(Vendor, newDatabase, { changes: weekly(1) });
      await poll();
      world.wait(10 * 24 * 3600);
      source.repositories.push(
        repository(43, "acme/young", { extra: { created_at: new Date(nowMs(world)).toISOString() } }),
      );
      await poll();
      expect(await coveredDays(world)).toBe(210);

      source.repositories.push(repository(44, "acme/old"));
      const failWith = (status: number) => {
        source.fault = ({ url }) => (/\/(44|old)\//.test(url.pathname) ? { status } : undefined);
        return tryPoll();
      };
      await failWith(403);
      expect(await coveredDays(world)).toBe(210);
      await failWith(422);
      expect(await coveredDays(world)).toBe(0);
      world.wait(24 * 3600);
      await failWith(422);
      expect([await coveredDays(world), await staleCauses(world)]).toEqual([211, expect.stringContaining("422")]);
      await failWith(429);
      expect(await coveredDays(world)).toBe(211);
      source.fault = () => undefined;
      await poll();
      expect(await coveredDays(world)).toBe(200);
      await connect(world, source, { projects: ["acme/api"] }).poll();
      expect(await coveredDays(world)).toBe(211);
    });

    test("hooks alone cover from the first one, and silence does not make them stale", async () => {
      const { world, deliver } = await forge(
        Vendor,
        newDatabase,
        { changes: weekly(2).reverse() },
        { token_env: undefined },
      );
      await deliver("hook");
      world.wait(3 * 24 * 3600);
      const { covered_from, results } = await compare(world);
      expect([covered_from, results]).toMatchObject([
        "2026-05-19T09:00:00.000Z",
        [{ current_sample_count: 2, baseline: null }],
      ]);
      expect([await timesSaid(world), await staleCauses(world)]).toEqual([1, ""]);
    });

    test("what release 0.1.0 backfilled counts once, reaches further back, and leaves no false check", async () => {
      const at = on("thu 09:00");
      const left: Run = {
        id: 1,
        at,
        ok: false,
        trigger: name === "GitHub" ? "dynamic" : "change",
        runName: "Update 1",
      };
      const pipelines = [
        left,
        { id: 2, at: at + 1000, ok: false, runName: "Deploy 2" },
        { id: 3, at: at + 2000, ok: true },
      ];
      const deployments = ["review/a", "production"].map((environment, n) => ({
        id: n + 1,
        at,
        ok: false,
        environment,
      }));
      const [recent, ...older] = weekly(20) as [Change];
      const { world, source, repo, poll } = await forge(
        Vendor,
        newDatabase,
        { changes: [recent] },
        { backfill: "90d" },
      );
      await poll();

      // The runs and the cursors are put as that release stored them, and it did not store pushes.
      const producer = producerFor(
        { name: "acme", ...connectionSchema.parse({ type: name.toLowerCase() }) },
        world.runtime.sinkFor(AGENT),
        () => world.now,
      );
      const stored = (kind: string, id: string, { at, ok, runName, environment }: Run) => {
        const result = ok ? "success" : "failure";
        return {
          observation_id: `acme/42/${kind}/${id}/${result}`,
          kind: "event.occurred" as const,
          subject: { type: "software.repository", id: "acme/42" },
          occurred_at: new Date(at).toISOString(),
          data: {
            type: `software.${kind}_finished`,
            attributes: { result, environment, workflow: name === "GitHub" ? runName : undefined },
          },
        };
      };
      await producer.send([
        ...pipelines.map((run) => stored("pipeline", name === "GitHub" ? `${run.id}.1` : `${run.id}`, run)),
        ...deployments.map((run) => stored("deployment", `${run.id}`, run)),
      ]);
      const cursors = await producer.recall<object>({ prefix: "cursor/" });
      await producer.remember([
        ["coverage", null],
        ...Array.from(cursors, ([key, one]) => [key, { ...one, completeSince: undefined }] as const),
      ]);
      recent.log.push({ action: "push", at: recent.createdAt + HOUR_MS });
      Object.assign(repo, { pipelines, deployments, changes: [recent, ...older] });

      const upgraded = connect(world, source);
      await upgraded.poll();
      expect(await openTitles(world)).toEqual([expect.stringContaining("production has been red")]);
      expect(await eventsOf(world, "acme/api", "pipeline_finished", "deployment_finished")).toHaveLength(3);
      expect(await eventsOf(world, `acme/api${sign}1`, "change_pushed", "review_completed")).toHaveLength(2);
      expect([await coveredDays(world), (await world.ids({ type: "software.change" })).length]).toEqual([200, 20]);
      expect((await upgraded.poll({ reconcile: true })).counts).toMatchObject({ facts: 0, items: 0 });
    });
  });
});
