import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  belongsTo,
  change,
  correction,
  dated,
  entity,
  event,
  RESTRICTED,
  repository,
  rule,
  times,
} from "../support/facts.js";
import { seeded } from "../support/random.js";
import { CLEARED, World } from "../support/world.js";

const api = repository("api");
const NOW = 30 * 24 * 60;

const run = (result: string, attributes: object, options: object) =>
  event(api, "software.pipeline_finished", {
    details: { attributes: { result, workflow: "CI", trigger: "push", ...attributes } },
    ...options,
  });
const lately = (minute: number) => ({ minute: NOW - 100 + minute });
const deployed = (result: string, environment: string, minute: number) =>
  event(api, "software.deployment_finished", { details: { attributes: { result, environment } }, ...lately(minute) });

onBothDatabases((newDatabase) => {
  test("another check's success ends nothing, and the Signal names the check, its start and its first commit", async () => {
    const world = await World.open(newDatabase());
    await world.sendInTurn(
      run("success", {}, lately(0)),
      ...times(20, (n) => [
        run("failure", { commit: String(n % 10).repeat(40) }, lately(1 + 4 * n)),
        run("success", { workflow: "Lint" }, lately(2 + 4 * n)),
        run("success", { trigger: "schedule" }, lately(3 + 4 * n)),
      ]).flat(),
    );
    expect(await world.openTitles()).toEqual([
      "warning CI on api has failed 20 times in a row since 07:21 today, first on commit 00000000",
    ]);
    const [{ details, history }] = await world.signals();
    expect(details).toMatchObject({
      check: { workflow: "CI", trigger: "push" },
      failures: 20,
      first_failure: { commit: "0".repeat(40) },
    });
    expect(history).toHaveLength(1);

    await world.send(run("cancelled", {}, lately(90)), run("skipped", {}, lately(91)));
    expect((await world.call("observe")).quiet).toBe(false);
    await world.send(run("success", {}, lately(92)));
    expect(await world.signals()).toMatchObject([{ status: "resolved", description: "CI (push) passes again." }]);
    await world.rebuild();
  });

  test("production is red though staging passes in between", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      times(3, (n) => [deployed("success", "staging", 2 * n), deployed("failure", "production", 2 * n + 1)]),
    );
    expect(await world.openTitles()).toEqual([
      expect.stringContaining("warning The deployment of api to production has failed 3 times"),
    ]);
  });

  test("one failure warns after two working hours, is news on Monday, and drops to info only once it is idle", async () => {
    const world = await World.open(newDatabase());
    await world.goTo("06-05T23:00");
    await world.send(run("success", {}, dated("06-04T10:00")), run("failure", {}, dated("06-05T22:30")));
    const since = (await world.call("observe")).meta.watermark;
    await world.goTo("06-08T00:29");
    expect(await world.openTitles()).toEqual([]);
    await world.goTo("06-08T08:00");
    expect(await world.call("observe", { since })).toMatchObject({
      quiet: false,
      signals: [{ type: "software.pipeline_failing" }],
    });
    await world.goTo("07-03T22:00");
    expect(await world.openTitles()).toEqual([expect.stringMatching(/^warning/)]);
    await world.goTo("07-03T23:00");
    expect(await world.openTitles()).toEqual([expect.stringMatching(/^info/)]);

    const idle = (await world.call("observe")).meta.watermark;
    await world.send(run("failure", {}, dated("07-03T23:00")));
    expect(await world.call("observe", { since: idle })).toMatchObject({ quiet: false });
  });

  test("a monthly check stays a warning until it is overdue by its own rhythm", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      ["03", "04", "05"].map((month) => run("success", {}, dated(`${month}-01T09:00`))),
      run("failure", {}, dated("06-01T09:00")),
    );
    await world.goTo("07-10T09:00");
    expect(await world.openTitles()).toEqual([expect.stringMatching(/^warning/)]);
    await world.goTo("07-20T09:00");
    expect(await world.openTitles()).toEqual([expect.stringMatching(/^info/)]);
  });

  test("it ends when the workflow is removed, a failure is corrected, or the repository is archived", async () => {
    const world = await World.open(newDatabase());
    const mistaken = run("failure", { workflow: "Docs" }, dated("06-01T09:00"));
    await world.send(
      mistaken,
      ["CI", "Old"].map((workflow) => run("failure", { workflow }, dated("06-01T09:00"))),
    );
    expect(await world.openTitles()).toHaveLength(3);
    await world.sendInTurn(run("removed", { workflow: "Old" }, lately(0)), correction(mistaken));
    expect(await world.openTitles()).toEqual([expect.stringContaining("CI on api")]);
    await world.send(entity(api, { lifecycle: "archived" }, lately(1)));
    expect(await world.openTitles()).toEqual([]);
  });

  test("a failure from before its producer sent an attribute ends with a pass that agrees on the rest", async () => {
    const world = await World.open(newDatabase());
    await world.send(run("failure", { trigger: undefined }, dated("06-01T09:00")));
    await world.send(run("success", { workflow: "Lint" }, lately(0)));
    expect(await world.openTitles()).toHaveLength(1);
    await world.send(run("success", {}, lately(1)));
    expect(await world.openTitles()).toEqual([]);
  });

  test("what waits in an archived repository ends, and comes back with it", async () => {
    const world = await World.open(newDatabase());
    await world.send(belongsTo(change("pr"), api), event(change("pr"), "software.review_requested"));
    expect(await world.openTitles()).toHaveLength(1);
    await world.send(entity(api, { lifecycle: "archived" }, { minute: 1 }));
    expect(await world.signals()).toMatchObject([
      { status: "resolved", description: "What its subject lies in was archived." },
    ]);
    expect(
      (await world.call("compare", { metric: "software.review_wait_time", current: "60d", baseline: "90d..60d" }))
        .results,
    ).toEqual([]);
    await world.send(entity(api, { lifecycle: "active" }, { minute: 2 }));
    expect(await world.openTitles()).toHaveLength(1);
  });
});

test("a user's rule names its own event, results and check, and its Signal is hidden with its evidence", async () => {
  const world = await World.open(newSqlite());
  const condition = {
    kind: "failing",
    event: "backup.finished",
    check_by: ["database"],
    fails_when: { ok: false },
    passes_when: { ok: true },
    in_a_row: 1,
  };
  await world.putRule(rule(condition, { name: "Backup", applies_to: {} }));
  const backup = (database: string, ok: boolean, options: object) =>
    event(api, "backup.finished", { details: { attributes: { database, ok } }, ...options });
  await world.send(
    backup("orders", false, lately(0)),
    backup("users", true, lately(1)),
    backup("payroll", false, { ...lately(2), ...RESTRICTED }),
  );
  expect(await world.openTitles()).toEqual([expect.stringContaining("orders on api has been red")]);
  expect(await world.openTitles(CLEARED)).toHaveLength(2);
  await expect(world.putRule(rule(condition, { applies_to: { roll_up_to: "organization.team" } }))).rejects.toThrow(
    "applies_to.roll_up_to has no meaning for failing",
  );
});

test.for([1, 2, 3])(
  "runs that arrive one by one in any order give the Signals of one batch (seed %i)",
  async (seed) => {
    const { pick, next } = seeded(seed);
    const runs = times(90, (n) =>
      run(
        pick(["failure", "failure", "success", "cancelled"]),
        {
          workflow: n < 4 ? "Rare" : pick(["A", "B", "C"]),
          trigger: pick(["push", "push", undefined]),
          commit: `c${n}`,
        },
        { minute: NOW - 3000 + 30 * n },
      ),
    );
    const [whole, piecemeal] = [await World.open(newSqlite()), await World.open(newSqlite())];
    await whole.send(runs);
    await piecemeal.sendInTurn(
      ...runs
        .map((one) => [next(), one] as const)
        .sort(([a], [b]) => a - b)
        .map(([, one]) => one),
    );
    expect((await whole.openTitles()).length).toBeGreaterThan(0);
    expect(await piecemeal.openTitles()).toEqual(await whole.openTitles());
  },
);
