import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  accessChanged,
  correction,
  entity,
  ownedBy,
  RESTRICTED,
  relation,
  repository,
  sample,
  team,
  times,
} from "../support/facts.js";
import { at, review, reviews, workingDay } from "../support/reviews.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const [api, web, payments] = [repository("api"), repository("web-app"), team("payments")];
const BOTTLENECK = "software.review_bottleneck";

async function load(world: World, ...facts: unknown[]) {
  await world.send(...facts);
  await world.runtime.settle("default");
}

async function bottlenecks(world: World, caller = AGENT) {
  return (await world.signals(caller)).filter(({ type, status }) => type === BOTTLENECK && status !== "resolved");
}

const slowedApi = () => [reviews(api, -50, -10), reviews(api, -10, 0, 2)];

onBothDatabases((newDatabase) => {
  test("from raw events alone, a team's doubled wait is noticed, explained and traced, despite a restricted review", async () => {
    const world = await World.open(newDatabase());
    const secret = review(api, "secret", "author1", workingDay(-3), 19.75, RESTRICTED);
    await load(
      world,
      ownedBy(api, payments),
      ownedBy(web, payments),
      entity(api, { name: "Payments API" }),
      reviews(api, -50, -10),
      reviews(api, -10, 0, 4),
      reviews(web, -50, 0),
      secret,
    );
    const [signal, ...others] = await bottlenecks(world);
    expect([signal.subject, others, (await world.call("observe")).quiet]).toEqual([payments, [], false]);
    expect(signal).toMatchObject({
      severity: "warning",
      detection: { method: "statistical" },
      details: { since: "2026-05-20", samples: 120, authors: 6 },
    });
    expect(signal.title).toMatch(/^payments' reviews now wait [345]\.\d+ working hours, up from [12]\.\d+$/);
    expect(signal.description).toMatch(
      /went from [12]\.\d+ to [345]\.\d+ hour since 2026-05-20, over 120 reviews by 6 authors/,
    );
    expect(signal.details.contributors[0]).toMatchObject({ repository: api, name: "Payments API", count: 60 });
    const inputs = await world.items("get_evidence", {
      evidence: signal.evidence.at(-1),
      limit: 200,
      max_tokens: 20_000,
    });
    expect([inputs.length, JSON.stringify(inputs).includes("secret")]).toEqual([100, false]);
  });

  test("it follows ownership, falls back to the repository, and goes when the repository turns private", async () => {
    const world = await World.open(newDatabase());
    const component = { type: "software.component", id: "c" };
    const subjects = async (caller = AGENT) => (await bottlenecks(world, caller)).map(({ subject }) => subject.id);
    await load(world, ...slowedApi());
    expect(await subjects()).toEqual(["api"]);
    await load(world, relation(component, "identity.same_as", api));
    await load(world, ownedBy(component, payments));
    expect(await subjects()).toEqual(["payments"]);
    await load(
      world,
      ownedBy(component, payments, { minute: 1, status: "inactive" }),
      ownedBy(component, team("search"), { minute: 1 }),
    );
    expect(await subjects()).toEqual(["search"]);
    await world.send(accessChanged({ type: "software.change", id: "api!-3.1" }, RESTRICTED.access));
    expect([await subjects(), await subjects(CLEARED)]).toEqual([[], ["search"]]);
    await world.runtime.settle("default");
    expect(await subjects()).toEqual(["search"]);
    await world.rebuild();
  });

  test("reviews that stop altogether are a bottleneck, found by the passing of time", async () => {
    const world = await World.open(newDatabase());
    await load(world, ownedBy(api, payments), reviews(api, -50, -3), reviews(api, -3, 0, Number.POSITIVE_INFINITY));
    world.wait(7 * 24 * 3600);
    await world.restart();
    await world.runtime.settle("default");
    expect(await bottlenecks(world)).toMatchObject([
      { title: expect.stringContaining("at least"), details: { samples: 18 } },
    ]);
  });
});

test("a stack of 20 changes and one abandoned for a year leave the morning quiet", async () => {
  const world = await World.open(newSqlite());
  const stack = times(20, (n) => review(api, `stack${n}`, "author1", workingDay(-6), undefined));
  await load(
    world,
    ownedBy(api, payments),
    reviews(api, -60, 0),
    stack,
    review(api, "old", "author2", workingDay(-260), undefined),
  );
  expect(await world.call("observe")).toMatchObject({
    quiet: true,
    signals: [
      {
        type: "software.review_overdue",
        severity: "info",
        owner: payments,
        count: 20,
        dormant: 1,
        examples: { length: 1 },
      },
    ],
  });
});

test("a slowdown stays one episode for weeks, and resolves when the waits recover", async () => {
  const world = await World.open(newSqlite());
  await load(world, ownedBy(api, payments), reviews(api, -50, 0));
  const open: number[] = [];
  for (let day = 0; day < 65; day++) {
    world.now = workingDay(day + 1) * 1000;
    await load(world, reviews(api, day, day + 1, day < 50 ? 2 : 1));
    if ((await bottlenecks(world)).length > 0) open.push(day);
  }
  expect(open).toEqual(times(open.length, (index) => (open[0] as number) + index));
  expect([open[0], open.at(-1)]).toEqual([
    expect.toSatisfy((day) => day <= 6),
    expect.toSatisfy((day) => day >= 49 && day < 58),
  ]);
});

test("a history loaded in any order, with facts corrected, gives the verdict of the facts that stand", async () => {
  const [inOrder, mixed] = [await World.open(newSqlite()), await World.open(newSqlite())];
  const facts = [ownedBy(api, payments), ...slowedApi().flat()];
  const wrong = reviews(web, -10, 0, 9);
  await load(inOrder, facts);
  for (const part of [
    wrong,
    [ownedBy(web, payments)],
    facts.slice(600),
    facts.slice(0, 600).reverse(),
    wrong.map((fact) => correction(fact)),
  ])
    await load(mixed, part);
  const said = async (world: World) =>
    (await bottlenecks(world)).map(({ signal_id, description, change, details }) => ({
      signal_id,
      description,
      change,
      details,
    }));
  expect(await said(inOrder)).toHaveLength(1);
  expect(await said(mixed)).toEqual(await said(inOrder));
});

test("a slowdown that was over before its history was loaded raises nothing", async () => {
  const world = await World.open(newSqlite());
  await load(world, ownedBy(api, payments), reviews(api, -120, -60), reviews(api, -60, -30, 3), reviews(api, -30, 0));
  expect(await world.items("query", { resource: "signal", type: "software.review_bottleneck" })).toEqual([]);
});

test("inspect says what a team's waits are, and what could be noticed there", async () => {
  const world = await World.open(newSqlite());
  const small = team("small");
  await load(
    world,
    entity(payments),
    entity(small),
    ownedBy(api, payments),
    ownedBy(web, small),
    reviews(api, -50, 0),
    reviews(web, -3, 0),
  );
  const outlook = async (entity: object) => (await world.call("inspect", { entity })).review_wait;
  expect(await outlook(payments)).toMatchObject({
    recent: expect.closeTo(2, 0),
    usual: expect.closeTo(2, 0),
    unit: "hour",
    smallest_detectable_slowdown: "1.5x",
  });
  expect(await outlook(small)).toMatchObject({
    recent_reviews: 18,
    smallest_detectable_slowdown: "too few reviews to judge",
  });
});

test("any metric's lasting rise is an info Signal, and a rule can watch for a fall", async () => {
  const world = await World.open(newSqlite());
  const rule = {
    rule_id: "fall",
    name: "Fall",
    signal_type: "fall",
    severity: "warning",
    applies_to: { metric: "sales" },
    condition: { kind: "shift", direction: "decrease" },
  };
  await world.putRule(rule);
  const series = (metric: string, after: number) =>
    times(70, (n) => sample(api, (n < 60 ? 100 : after) + (n % 7), { metric, ...at(workingDay(n - 70)) }));
  await load(world, series("latency", 200), series("sales", 40), series("barely", 110));
  expect((await world.signals()).map(({ type, severity, change }) => [type, severity, change.direction])).toEqual([
    ["fall", "warning", "down"],
    ["metric.shift", "info", "up"],
  ]);
});

test("a team that is only named as an owner can be inspected, by those who may see that", async () => {
  const world = await World.open(newSqlite());
  await load(world, ownedBy(api, payments, RESTRICTED), reviews(api, -20, 0));
  expect((await world.attempt("inspect", { entity: payments })).error.code).toBe("NOT_FOUND");
  expect(await world.call("inspect", { entity: payments }, CLEARED)).toMatchObject({
    entity: payments,
    review_wait: { usual: expect.closeTo(2, 0) },
  });
});
