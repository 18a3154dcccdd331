import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  accessChanged,
  belongsTo,
  botStatus,
  change,
  correction,
  dated,
  entity,
  event,
  JIRA,
  ownedBy,
  person,
  RESTRICTED,
  repository,
  sample,
  team,
  times,
} from "../support/facts.js";
import { review, reviews, workingDay } from "../support/reviews.js";
import { AGENT, holding, World } from "../support/world.js";

const [api, payments] = [repository("api"), team("payments")];
const source = { system: "gitlab", instance: "acme" };
const NOW = 30 * 24 * 60;
const WAIT = { metric: "software.review_wait_time", aggregation: "p50", current: "20d", baseline: "40d..20d" };
const waitRow = async (world: World, args = {}) => (await world.call("compare", { ...WAIT, ...args })).results[0];

onBothDatabases((newDatabase) => {
  test("inspect and compare give one review wait, which counts those still open and says its windows", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      ownedBy(api, payments),
      reviews(api, -40, -10),
      times(3, (n) => review(api, `quick${n}`, "ana", workingDay(-3), 2)),
      times(5, (n) => review(api, `left${n}`, "bo", workingDay(-1), undefined)),
    );
    const { review_wait: wait } = await world.call("inspect", { entity: payments });
    expect(wait).toMatchObject({ recent: 33, at_least: true, recent_reviews: 3, open: 5 });
    const row = await waitRow(world, { scope: payments, current: wait.recent_window, baseline: wait.usual_window });
    expect(row).toMatchObject({
      current_sample_count: 3,
      open: 5,
      at_least: ["current"],
      baseline_sample_count: wait.usual_reviews,
    });
    expect([row.current, row.baseline].map((value) => Number(value.toPrecision(3)))).toEqual([wait.recent, wait.usual]);
    const inputs = await world.items("get_evidence", { evidence: row.evidence[0], limit: 200, max_tokens: 20_000 });
    expect(inputs.filter(({ open }) => open)).toHaveLength(5);
  });

  test("an open wait hands its weight to the longer ones", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      [1, 2, 20, 22].map((hours) => review(api, `${hours}`, "ana", workingDay(-2), hours)),
      review(api, "open", "bo", workingDay(0), undefined),
    );
    // The open wait is 9 hours old, so it will be like the 20 or the 22.
    expect([(await waitRow(world)).current, (await waitRow(world, { aggregation: "average" })).current]).toEqual([
      20, 13.2,
    ]);
  });

  test("nothing counts from before a source's history is whole", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      ownedBy(api, payments),
      reviews(api, -10, 0),
      times(12, (n) => review(api, `survivor${n}`, `a${n}`, workingDay(-25 - n), 0.1)),
      sample(api, 1, JIRA),
    );
    await world.runtime.heartbeat(AGENT, { source, expect_every: "30d", complete_since: "2026-05-19T00:00:00+00:00" });
    await world.runtime.heartbeat(AGENT, { source, expect_every: "30d" });
    await world.rebuild();
    const covered_from = "2026-05-19T00:00:00.000Z";
    for (const aggregation of ["p50", "count"]) {
      expect(await world.call("compare", { ...WAIT, aggregation, baseline: "90d..20d" })).toMatchObject({
        covered_from,
        results: [{ current_sample_count: 60, baseline: null, baseline_sample_count: 0, delta: null }],
      });
    }
    const activity = (window: string) => world.call("observe", { scope: payments, include: ["activity"], window });
    expect(await activity("90d..20d")).toMatchObject({ covered_from, activity: null });
    expect((await activity("90d")).activity.map(({ count }: any) => count)).toEqual([60, 60, 60]);
    expect((await world.call("inspect", { entity: payments })).review_wait).toMatchObject({ usual_reviews: 0 });
    // Another source's facts are not cut, and the survivors make no baseline for a false slowdown.
    expect(
      (await world.call("compare", { metric: "wait", current: "60d", baseline: "90d..60d" })).covered_from,
    ).toBeUndefined();
    await world.runtime.settle("default");
    expect(await world.openTitles()).toEqual([]);
    await expect(
      world.runtime.heartbeat(AGENT, { source, expect_every: "1h", complete_since: "2027-01-01T00:00:00Z" }),
    ).rejects.toThrow("complete_since must not be in the future");
  });

  test("who is a bot applies to the past, in both directions and for every reader", async () => {
    const world = await World.open(newDatabase());
    const [greeter, updater] = [person("greeter"), person("updater")];
    await world.putRule({ ...above(0), rule_id: "software.revision_overdue", enabled: false });
    const greeted = (id: string) =>
      event(change(`api!${id}`), "software.review_completed", {
        occurred_at: new Date(workingDay(-5) + 14_000).toISOString(),
        details: { actor: greeter },
      });
    await world.send(
      times(3, (n) => [...review(api, `${n}`, `person${n}`, workingDay(-5), 6), greeted(`${n}`)]),
      times(5, (n) => review(api, `bump${n}`, "updater", workingDay(-5), 0.1)),
      review(api, "left", "ana", workingDay(-5), undefined),
      greeted("left"),
    );
    const state = async () => {
      await world.runtime.settle("default");
      const timeline = await world.items("timeline", { subject: change("api!left") });
      return [(await waitRow(world)).current, (await world.openTitles()).length, timeline.length];
    };
    expect(await state()).toEqual([0.1, 0, 2]);
    await world.send(botStatus(greeter, true, RESTRICTED), botStatus(updater, true));
    expect(await state()).toEqual([6, 1, 1]);
    const unlisted = botStatus(greeter, false, { minute: 1 });
    await world.send(unlisted);
    expect(await state()).toEqual([0.00388888888889, 0, 2]);
    await world.send(correction(unlisted));
    await world.rebuild();
    expect(await state()).toEqual([6, 1, 1]);
  });

  test("a container's readers replace its allow lists for the past, and open nothing else", async () => {
    const world = await World.open(newDatabase());
    const inApi = (classification: string) => ({
      access: { classification, allow: ["role:agent"] },
      labels: { container: "api" },
    });
    await world.send(
      entity(change("private"), {}, inApi("internal")),
      entity(change("confidential"), {}, inApi("restricted")),
      entity(change("elsewhere"), {}, { ...inApi("internal"), labels: { container: "web" } }),
      entity(change("theirs"), {}, { ...inApi("internal"), ...JIRA }),
      entity(change("moved"), {}, inApi("internal")),
      accessChanged(change("moved"), { allow: ["role:agent"] }, inApi("internal")),
    );
    const readers = (list: unknown, minute: number) =>
      world.send(
        event(api, "sensus.access_changed", { minute, details: { attributes: { access: null, readers: list } } }),
      );
    await readers(["team:eng"], 1);
    expect([await world.ids({}, holding("team:eng")), await world.ids()]).toEqual([
      ["moved", "private"],
      ["elsewhere", "theirs"],
    ]);
    await readers("all", 2);
    expect(await world.ids({}, holding())).toEqual(["moved", "private"]);
  });

  test("activity since a span counts that span, and a backfill's older events apart", async () => {
    const world = await World.open(newDatabase());
    await world.send(times(90, (day) => event(api, "merged", { minute: NOW - 60 - day * 24 * 60 })));
    expect((await world.call("observe", { since: "24h", include: ["activity"] })).activity).toEqual([
      { type: "merged", count: 1, late: 89 },
    ]);
  });

  test("a sample's chunks add up to the whole, whether one series is long or many are", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      times(20_500, (n) => sample(api, 1, { minute: n / 2 })),
      times(1500, (n) => sample(change(`c${n % 3}`), 2, { minute: n })),
    );
    const { results, buckets } = await world.call("compare", {
      metric: "wait",
      aggregation: "sum",
      current: "40d",
      baseline: "..40d",
      bucket: "1d",
    });
    expect(results).toMatchObject([{ current: 23_500, current_sample_count: 22_000 }]);
    expect(buckets.reduce((sum: number, { count }: any) => sum + count, 0)).toBe(22_000);
    for (const current of ["40d", "..1d"])
      expect(
        (await world.attempt("compare", { metric: "wait", current, baseline: "1h", bucket: "1s" })).error.message,
      ).toContain("bucket would give more than 10000 buckets");
  });
});

test("a change that only a bot has touched for months is dormant", async () => {
  const world = await World.open(newSqlite());
  const [left, live] = [change("api!left"), change("api!live")];
  await world.send(
    ["left", "live"].map((id) => review(api, id, "ana", workingDay(-60), undefined)),
    botStatus(person("bot"), true),
    entity(left, { name: "Left" }, dated("06-02T09:00")),
    event(left, "software.change_pushed", { ...dated("06-02T09:00"), details: { actor: person("bot") } }),
    event(live, "labelled", { ...dated("06-02T09:00"), details: { actor: person("ana") } }),
    belongsTo(live, api),
  );
  expect((await world.call("observe")).signals).toMatchObject([
    { count: 1, dormant: 1, examples: [{ subject: live }] },
  ]);
});
