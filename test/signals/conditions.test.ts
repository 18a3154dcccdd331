import { expect, test } from "vitest";
import { calendarOf } from "../../src/measures/calendar.js";
import { settingsSchema } from "../../src/measures/definitions.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  accessChanged,
  belongsTo,
  change,
  correction,
  entity,
  event,
  ownedBy,
  RESTRICTED,
  repository,
  rule,
  sample,
  state,
  team,
  times,
} from "../support/facts.js";
import { serve } from "../support/http.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];
const WAIT = "software.review_wait_time";
/** The fake clock's start, in the minutes that facts are dated by. */
const NOW = 30 * 24 * 60;

const on = (time: string, options = {}) => ({ occurred_at: `2026-05-${time}:00Z`, ...options });
const step = (type: string, time: string, options?: object) => event(pr, `software.${type}`, on(time, options));

async function waits(world: World, metric = WAIT, caller = AGENT) {
  const [row] = (
    await world.call("compare", { metric, current: "99d", baseline: "999d..99d", aggregation: "sum" }, caller)
  ).results;
  return row ? `${row.current_sample_count}: ${row.current} ${row.unit}` : "none";
}

async function afterWaiting(world: World, seconds: number) {
  world.wait(seconds);
  await world.runtime.settle("default");
  return (await world.signals()).map(({ status }) => status).join();
}

test.for<[object, string, string, number]>([
  [{}, "2026-05-08T17:00:00Z", "2026-05-11T09:00:00Z", 16],
  [{}, "2026-05-09T10:00:00Z", "2026-05-10T10:00:00Z", 0],
  [{ hours: "09:00-17:00", holidays: ["2026-05-11"] }, "2026-05-08T16:00:00Z", "2026-05-12T10:00:00Z", 2],
  [{ time_zone: "Asia/Shanghai", hours: "09:00-18:00" }, "2026-05-08T09:00:00Z", "2026-05-11T02:00:00Z", 2],
  [{ time_zone: "America/New_York", days: ["sun"] }, "2026-03-07T00:00:00Z", "2026-03-10T00:00:00Z", 23],
  [{ time_zone: "Pacific/Kiritimati" }, "2026-05-08T09:00:00Z", "2026-05-10T11:00:00Z", 2],
])("on the calendar %j, %s to %s is %i working hours", ([settings, from, to, hours]) => {
  const calendar = calendarOf(settingsSchema.parse({ calendar: settings }));
  const [start, end] = [Date.parse(from) * 1000, Date.parse(to) * 1000];
  expect(calendar.between(start, end) / 3.6e9).toBe(hours);
  if (hours > 0) expect(calendar.between(start, calendar.after(start, `${hours}h`)) / 3.6e9).toBe(hours);
});

onBothDatabases((newDatabase) => {
  test.for<[string, string[][], string]>([
    [
      "Friday 17:00 to Monday 09:00",
      [
        ["review_requested", "08T17:00"],
        ["review_completed", "11T09:00"],
      ],
      "1: 16 hour",
    ],
    [
      "further starts and stops",
      [
        ["review_requested", "04T09:00"],
        ["review_requested", "04T10:00"],
        ["review_completed", "04T11:00"],
        ["review_completed", "04T12:00"],
      ],
      "1: 2 hour",
    ],
    [
      "merged unreviewed",
      [
        ["review_requested", "04T09:00"],
        ["change_merged", "04T17:00"],
        ["review_completed", "04T18:00"],
      ],
      "none",
    ],
    [
      "drafted and ready again",
      [
        ["review_requested", "04T09:00"],
        ["change_drafted", "04T10:00"],
        ["review_requested", "06T09:00"],
        ["review_completed", "06T11:00"],
      ],
      "1: 2 hour",
    ],
    [
      "all at one instant",
      [
        ["review_requested", "04T09:00"],
        ["review_completed", "04T09:00"],
        ["change_merged", "04T09:00"],
      ],
      "1: 0 hour",
    ],
  ])("the review wait, sent backwards: %s", async ([, steps, expected]) => {
    const world = await World.open(newDatabase());
    await world.sendInTurn(...steps.map(([type, time]) => step(type as string, time as string)).reverse());
    const overdue = (await world.call("observe")).signals.filter(({ type }: any) => type === "software.review_overdue");
    expect([await waits(world), overdue]).toEqual([expected, []]);
  });

  test("a derived sample cites its inputs, and follows late, corrected and hidden facts and the calendar", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(5, { applies_to: { metric: WAIT } }));
    await world.putRule(above(0, { rule_id: "software.revision_overdue", enabled: false }));
    const [start, stop, early] = [
      step("review_requested", "04T07:00"),
      step("review_completed", "04T15:00"),
      step("review_completed", "04T10:00"),
    ];
    await world.send(start, stop);
    const refs = [start, stop].map(({ observation_id }) => ({
      type: "observation",
      ref: `sensus://observation/default/${observation_id}`,
    }));
    expect(await world.signals()).toMatchObject([{ status: "open", change: { current: 8 }, evidence: refs }]);
    expect((await world.call("inspect", { entity: pr })).metric_changes).toMatchObject([{ metric: WAIT, current: 8 }]);
    await world.send(early);
    expect([await waits(world), await afterWaiting(world, 0)]).toEqual(["1: 3 hour", "resolved"]);
    await world.send(correction(early), step("review_completed", "04T11:00", RESTRICTED));
    expect([await waits(world), await waits(world, WAIT, CLEARED)]).toEqual(["1: 8 hour", "1: 4 hour"]);
    await world.runtime.putSettings(AGENT, { calendar: { hours: "09:00-17:00" } });
    expect(await waits(world)).toBe("1: 6 hour");
    await world.send(sample(pr, 7, { metric: WAIT }));
    expect(await waits(world)).toBe("1: 7 hour");
  });

  test("a wait whose input was corrected is still shown as it was known", async () => {
    const world = await World.open(newDatabase());
    const completed = step("review_completed", "04T11:00");
    await world.send(step("review_requested", "04T09:00"), completed);
    world.wait(120);
    await world.send(correction(completed));
    const changes = async (known_at?: string) => (await world.call("inspect", { entity: pr, known_at })).metric_changes;
    expect([await changes(), await changes("1m")]).toMatchObject([[], [{ metric: WAIT, current: 2 }]]);
  });

  test("a roll-up is judged again when a container outside it turns private", async () => {
    const world = await World.open(newDatabase());
    await world.send(belongsTo(pr, api), sample(pr, 9, { labels: { container: "elsewhere" } }));
    await world.runtime.putRule(AGENT, above(5, { applies_to: { metric: "wait", roll_up_to: api.type } }));
    expect(await world.signals(CLEARED)).toMatchObject([{ status: "open" }]);
    await world.send(accessChanged(repository("elsewhere"), { classification: "restricted" }));
    await world.runtime.settle("default");
    expect(await world.signals(CLEARED)).toMatchObject([{ status: "resolved" }]);
  });

  test("time in a state is a measure, and saying a value again restarts nothing", async () => {
    const world = await World.open(newDatabase());
    await world.runtime.putSettings(AGENT, {
      measures: [{ metric: "busy", unit: "minute", in_state: { field: "s", in: ["a", "b"] } }],
    });
    await world.putRule(rule({ kind: "state_duration", field: "s", in: ["a", "b"], for: "1h" }, { applies_to: {} }));
    await world.send(
      ["a", "a", "b", "c", "b", "a"].map((value, n) => state(pr, "s", value, { minute: NOW - 50 + 10 * n })),
    );
    // One stay of 30 minutes is over, and one of 50 goes on.
    expect(await waits(world, "busy")).toBe("1: 40.0333333333 minute");
    expect((await world.items("query", { resource: "vocabulary" })).filter(({ kind }) => kind === "metric")).toEqual([
      { kind: "metric", name: "busy", units: ["minute"] },
    ]);
    expect([await afterWaiting(world, 49 * 60), await afterWaiting(world, 60)]).toEqual(["", "open"]);
    await world.send(entity(pr, { lifecycle: "deleted" }));
    expect(await afterWaiting(world, 0)).toBe("resolved");
  });

  test("a timer that falls due while the server is down fires after the restart, once", async () => {
    const database = await newDatabase();
    const [world, other] = [await World.open(database), await World.open(database)];
    await world.putRule(rule({ kind: "absence", event: "backup", for: "1d" }, { applies_to: {} }));
    await world.send(event(api, "backup", { minute: NOW }), entity(pr));
    await world.restart();
    expect(await Promise.all([afterWaiting(world, 25 * 3600), afterWaiting(other, 25 * 3600)])).toEqual([
      "open",
      "open",
    ]);
    expect((await world.signals())[0].history).toHaveLength(1);
  });

  test("events count while they are within the span, over all that a team owns", async () => {
    const world = await World.open(newDatabase());
    const condition = { kind: "event_count", event: "page", where: { night: true }, at_least: 2, within: "1h" };
    await world.putRule(rule(condition, { applies_to: { roll_up_to: "organization.team" } }));
    const page = (subject: object, minute: number, night = true) =>
      event(subject, "page", { minute: NOW + minute, details: { attributes: { night } } });
    await world.send(
      ownedBy(api, team("ops")),
      belongsTo(pr, api),
      page(api, -30),
      page(api, -5, false),
      page(api, -61),
    );
    expect(await world.signals()).toEqual([]);
    await world.send(page(pr, -1));
    expect(await world.signals()).toMatchObject([{ status: "open", subject: team("ops") }]);
    expect([await afterWaiting(world, 29 * 60), await afterWaiting(world, 60)]).toEqual(["open", "resolved"]);
  });

  test("an acknowledgement outlasts a rule edit, a correction, a rebuild and a restart, and tells nobody", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const wrong = sample(pr, 12, { minute: 1 });
    await world.send(sample(pr, 9), wrong);
    const [{ signal_id, detected_at }] = await world.signals();
    await world.runtime.acknowledge(AGENT, signal_id, { note: "Known, fix on its way" });
    await world.putRule(above(8));
    await world.send(correction(wrong));
    await world.rebuild();
    await world.restart();
    expect(await world.signals()).toMatchObject([
      {
        status: "acknowledged",
        detected_at,
        change: { current: 9 },
        acknowledgement: { note: "Known, fix on its way" },
      },
    ]);
    expect(await world.call("observe", { since: detected_at })).toMatchObject({ quiet: true, open_signals: 1 });
    expect((await world.call("observe")).quiet).toBe(true);
  });

  test.for<[string, (world: World) => Promise<unknown>]>([
    ["its time is up", (world) => afterWaiting(world, 3600)],
    ["the severity rises", (world) => world.putRule(above(7, { severity: "critical" }))],
    [
      "it resolves and is breached again",
      (world) => world.sendInTurn(sample(pr, 1, { minute: 1 }), sample(pr, 9, { minute: 2 })),
    ],
  ])("a snoozed Signal is news again when %s", async ([, happen]) => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const [{ generated_signals, received_at: since }] = await world.send(sample(pr, 9));
    await world.runtime.acknowledge(AGENT, generated_signals[0], { until: "1h" });
    await happen(world);
    const news = await world.call("observe", { since });
    expect([
      news.quiet,
      news.signals,
      (await world.call("observe", { since: news.meta.watermark })).quiet,
    ]).toMatchObject([false, [{ status: "open" }], true]);
  });
});

test("the built-in rules are on with no set-up, and a rule under a built-in's id replaces it", async () => {
  const world = await World.open(newSqlite());
  const finished = (subject: object, type: string, results: string) =>
    [...results].map((result, n) =>
      event(subject, `software.${type}_finished`, {
        minute: NOW - 60 + n,
        details: { attributes: { result: result === "f" ? "failure" : "success" } },
      }),
    );
  await world.send(
    [
      finished(api, "pipeline", "sfffff"),
      finished(repository("flaky"), "pipeline", "fffsf"),
      finished(api, "deployment", "ff"),
    ],
    [10, 12, 24].map((value, minute) => [
      sample(api, value, { minute, aggregation: "count" }),
      sample(pr, value, { minute }),
    ]),
    [
      step("review_requested", "28T09:00"),
      state({ type: "software.work_item", id: "w" }, "software.lifecycle_stage", "in_progress"),
    ],
  );
  const open = async () =>
    (await world.signals())
      .filter(({ status }) => status === "open")
      .map(({ type, subject, severity }) => `${severity} ${type} ${subject.id}`);
  expect(await open()).toEqual([
    "warning metric.significant_increase api",
    "warning software.deployment_failing api",
    "warning software.pipeline_failing api",
    "info software.review_overdue pr",
    "info software.work_item_stalled w",
  ]);
  await world.putRule(above(1, { rule_id: "metric.significant_increase", enabled: false }));
  expect(await open()).toHaveLength(4);
  await world.runtime.deleteRule(AGENT, "metric.significant_increase");
  expect(await open()).toHaveLength(5);
  await expect(
    world.putRule(rule({ kind: "overdue", measure: "typo", for: "1d" }, { applies_to: {} })),
  ).rejects.toThrow("is not a measure");
});

test("the backlogs of many teams are one item", async () => {
  const world = await World.open(newSqlite());
  const waiting = (id: string, owner: number) => [
    event(change(id), "software.review_requested", on("28T09:00")),
    belongsTo(change(id), repository(`r${owner}`)),
  ];
  await world.send(
    times(6, (n) => [
      ownedBy(repository(`r${n}`), team(`t${n}`)),
      ...times(n + 2, (m) => waiting(`${n}.${m}`, n)).flat(),
    ]),
  );
  expect((await world.call("observe")).signals).toMatchObject([
    { count: 27, owners: 6, most: { t5: 7, t4: 6, t3: 5 } },
  ]);
  expect((await world.call("observe", { scope: "t0" })).signals).toMatchObject([{ count: 2, owner: team("t0") }]);
});

test("the acknowledgement routes", async () => {
  const world = await World.open(newSqlite());
  const { request } = await serve(world);
  await world.putRule(above(7));
  await world.send(sample(pr, 9), sample(api, 9, RESTRICTED));
  const [path, hidden] = [pr, api].map(
    async ({ id }) =>
      `/v1/signals/${(await world.signals(CLEARED)).find(({ subject }) => subject.id === id).signal_id}/ack`,
  );
  expect((await request("POST", await path, { until: "2026-06-04T00:00:00Z" })).body.signal).toMatchObject({
    status: "acknowledged",
    acknowledgement: { until: "2026-06-04T00:00:00.000Z" },
  });
  expect((await request("DELETE", await path)).body.signal.status).toBe("open");
  await world.send(sample(pr, 1, { minute: 1 }));
  const refusals = [
    await request("POST", await hidden),
    await request("POST", await path),
    await request("POST", await path, { nte: "" }),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([404, 409, 400]);
});
