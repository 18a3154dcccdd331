import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { putRule } from "../../src/commands/rules.js";
import { ruleSchema } from "../../src/signals/rule.js";
import { Store } from "../../src/store/store.js";
import { onBothDatabases } from "../support/databases.js";
import {
  above,
  belongsTo,
  change,
  entity,
  ownedBy,
  repository,
  risesBy,
  rule,
  sample,
  team,
  times,
} from "../support/facts.js";
import { AGENT, World } from "../support/world.js";

const [pr, api, payments] = [change("pr"), repository("api"), team("payments")];

/** The Signal's status after each sample in turn. */
async function statuses(world: World, values: number[]) {
  const seen: string[] = [];
  for (const [minute, value] of values.entries()) {
    await world.send(sample(pr, value, { minute }));
    seen.push((await world.signals())[0]?.status ?? "none");
  }
  return seen.join(" ");
}

onBothDatabases((newDatabase) => {
  test("a Signal opens, follows its evidence, resolves and opens again under one id", async () => {
    const world = await World.open(newDatabase());
    const stored = await world.putRule(above(7));
    expect(stored).toMatchObject({ enabled: true, confidence: 0.9, condition: { for_samples: 1 } });
    const receipts = [];
    for (const [minute, value] of [9, 12, 3, 2, 8].entries())
      receipts.push(...(await world.send(sample(pr, value, { minute, observation_id: `s${minute}` }))));
    const [signal] = await world.signals();
    expect(receipts.map(({ generated_signals }) => generated_signals.length)).toEqual([1, 1, 1, 0, 1]);
    expect(signal).toMatchObject({
      signal_id: receipts[0].generated_signals[0],
      type: "wait.long",
      subject: pr,
      status: "open",
      title: "pr's wait is 8 hours, above 7",
      rule_name: "Long wait",
      detected_at: receipts[0].received_at,
      opened_at: receipts[4].received_at,
      detection: { method: "rule", definition: stored },
      evidence: [{ type: "observation", ref: "sensus://observation/default/s4" }],
    });
    expect(signal.history.map(({ status, description }: any) => `${status}: ${description}`)).toEqual([
      "open: wait is 9 hour, above 7.",
      "resolved: wait is 3 hour, no longer above 7.",
      "open: wait is 8 hour, above 7.",
    ]);
  });

  test.for<[object, number[], string]>([
    [{ kind: "threshold", operator: "gte", value: 7, for_samples: 2 }, [7, 6, 7, 8, 1], "none none none open resolved"],
    [{ kind: "threshold", operator: "lt", value: 0 }, [0, -1, 0], "none open resolved"],
    [
      { kind: "relative_change", direction: "increase", threshold_percent: 50 },
      [0, 0, 0.1, 0.15, 0.2],
      "none none open open resolved",
    ],
    [
      { kind: "relative_change", direction: "increase", threshold_percent: 50, minimum_baseline: 2 },
      [0, 1, 2, 3],
      "none none none open",
    ],
    [
      { kind: "relative_change", direction: "decrease", threshold_percent: 50, for_samples: 2 },
      [8, 4, 2, 2],
      "none none open resolved",
    ],
  ])("%j over %j: %s", async ([condition, values, expected]) => {
    const world = await World.open(newDatabase());
    await world.putRule(rule(condition));
    expect(await statuses(world, values)).toBe(expected);
  });

  test("samples 1 and 10 give the same Signal in either order", async () => {
    const facts = [sample(pr, 1), sample(pr, 10, { minute: 1 })];
    const [inOrder, reversed] = [await World.open(newDatabase()), await World.open(newDatabase())];
    for (const world of [inOrder, reversed]) await world.putRule(risesBy(50));
    await inOrder.sendInTurn(...facts);
    await reversed.sendInTurn(...facts.toReversed());
    expect(await inOrder.signals()).toMatchObject([{ status: "open", change: { delta_percent: 900 } }]);
    expect(await reversed.signals()).toEqual(await inOrder.signals());
  });

  test("a rule judges only the series that it applies to, each by itself", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(
      above(7, { applies_to: { metric: "*", unit: "hour", subject_types: [pr.type], dimensions: { env: "prod" } } }),
    );
    const prod = { dimensions: { env: "prod" } };
    await world.send(
      [
        sample(pr, 9, prod),
        sample(pr, 9, { ...prod, metric: "other" }),
        sample(pr, 9, { dimensions: { env: "prod", zone: 1 } }),
      ],
      [sample(pr, 9), sample(api, 9, prod), sample(pr, 9, { ...prod, unit: "minute" })],
    );
    expect((await world.signals()).map(({ description }) => description.split(" is ")[0]).sort()).toEqual([
      "other (env=prod)",
      "wait (env=prod)",
      "wait (env=prod, zone=1)",
    ]);
  });

  test("storing, editing, disabling and deleting a rule judge the existing data, and touch no other rule", async () => {
    const world = await World.open(newDatabase());
    await world.send(sample(pr, 9));
    await world.putRule(above(1, { rule_id: "other" }));
    const [other] = await world.signals();
    const mine = async () => (await world.signals()).find(({ signal_id }) => signal_id !== other.signal_id);
    await world.putRule(above(7));
    const { detected_at } = await mine();
    await world.putRule(above(8));
    expect(await mine()).toMatchObject({
      status: "open",
      detected_at,
      opened_at: detected_at,
      detection: { definition: { condition: { value: 8 } } },
    });
    await world.putRule(above(8, { enabled: false }));
    expect((await mine()).status).toBe("resolved");
    await world.putRule(above(8));
    await world.runtime.deleteRule(AGENT, "long-wait");
    await world.restart();
    expect(await mine()).toMatchObject({
      status: "resolved",
      detected_at,
      detection: { definition: { rule_id: "long-wait" } },
    });
    expect(await world.signals()).toContainEqual(other);
  });

  test("judging that a stop cut off is finished after the restart", async () => {
    const world = await World.open(newDatabase());
    await world.send(times(1200, (n) => sample(change(`c${n}`), n % 400 === 399 ? 9 : 1)));
    await new Store(world.runtime.database, world.runtime.clock).write("default", (commit) =>
      putRule(commit, ruleSchema.parse(above(7))),
    );
    await world.restart();
    expect(await world.signals()).toEqual([]);
    await world.runtime.settle("default");
    expect(await world.signals()).toHaveLength(3);
  });

  test("a rule stored through one runtime binds another at once", async () => {
    const database = await newDatabase();
    const [one, two] = [await World.open(database), await World.open(database)];
    await two.send(sample(pr, 1));
    await one.putRule(above(7));
    expect((await two.send(sample(pr, 9, { minute: 1 })))[0].generated_signals).toHaveLength(1);
  });

  test("a deleted entity's Signals resolve, and return with it", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.sendInTurn(sample(pr, 9), entity(pr, { lifecycle: "deleted" }), sample(pr, 10, { minute: 1 }));
    expect(await world.signals()).toMatchObject([{ status: "resolved", description: "Its subject was deleted." }]);
    await world.send(entity(pr, { lifecycle: "active" }, { minute: 2 }));
    expect(await world.signals()).toMatchObject([{ status: "open", change: { current: 10 } }]);
  });

  test("one critical Signal comes before 500 newer ones, which fold into one item", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7, { rule_id: "z", severity: "critical", applies_to: { metric: "errors" } }));
    await world.putRule(above(7, { rule_id: "a", severity: "info" }));
    await world.sendInTurn(
      sample(api, 9, { metric: "errors" }),
      times(500, (n) => sample(change(`c${n}`), 9)),
    );
    const { quiet, signals } = await world.call("observe");
    expect([quiet, signals]).toMatchObject([
      false,
      [
        { severity: "critical", subject: api },
        { severity: "info", count: 500, examples: { length: 3 } },
      ],
    ]);
    expect((await world.call("observe", { max_tokens: 300 })).signals[0].severity).toBe("critical");
    expect((await world.call("observe", { include: ["state"] })).quiet).toBe(false);
    const listed = await world.items("query", { resource: "signal", max_tokens: 20_000 });
    expect([listed.length, listed[0].severity]).toEqual([501, "critical"]);
    expect(
      await world.items("query", { resource: "signal", where: [{ field: "severity", op: "gte", value: "warning" }] }),
    ).toHaveLength(1);
  });

  test("observe on a team shows a Signal on its 5,000th change, and no other team's", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(
      ownedBy(api, payments),
      times(5000, (n) => belongsTo(change(`c${n}`), api)),
      entity(change("c4999"), { name: "Retry" }),
    );
    await world.send(sample(change("c4999"), 9), sample(change("elsewhere"), 9));
    expect((await world.call("observe", { scope: payments })).signals).toMatchObject([
      { subject: change("c4999"), subject_name: "Retry" },
    ]);
  });

  test("since reports what opened, got worse or resolved, once, and otherwise next to nothing", async () => {
    const world = await World.open(newDatabase());
    let since = (await world.call("observe")).meta.watermark;
    const news = async () => {
      const { meta, ...answer } = await world.call("observe", { since });
      since = meta.watermark;
      return answer;
    };
    await world.send(sample(pr, 9));
    expect(await news()).toEqual({ quiet: true, open_signals: 0 });
    await world.putRule(above(7));
    expect(await news()).toMatchObject({ quiet: false, signals: [{ subject: pr }] });
    await world.sendInTurn(sample(pr, 10, { minute: 1 }), sample(api, 9), sample(api, 1, { minute: 1 }));
    expect(await news()).toMatchObject({ quiet: true, open_signals: 1, resolved: [{ subject: api }] });
    await world.putRule(above(7, { severity: "critical" }));
    expect(await news()).toMatchObject({ quiet: false, signals: [{ severity: "critical" }] });
    await world.sendInTurn(...[1, 9, 1].map((value, n) => sample(pr, value, { minute: 2 + n })));
    expect(await news()).toMatchObject({
      quiet: true,
      open_signals: 0,
      resolved: [{ subject: pr, status: "resolved" }],
    });
    expect(countTokens(JSON.stringify(await world.call("observe", { since })))).toBeLessThanOrEqual(100);
  });

  test("an old fact that arrives now is news now", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(sample(pr, 9));
    expect((await world.call("observe", { since: "24h" })).quiet).toBe(false);
    world.wait(25 * 3600);
    expect((await world.call("observe", { since: "24h" })).quiet).toBe(true);
  });

  test("a Signal that opens while since is being paged is not missed", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.putRule(above(99, { rule_id: "worse", severity: "critical" }));
    await world.send(times(2, (n) => sample(change(`c${n}`), 9)));
    const first = await world.call("observe", { since: "1h", limit: 1 });
    await world.send(sample(api, 100));
    const second = await world.call("observe", { since: "1h", cursor: first.meta.next_cursor });
    expect((await world.call("observe", { since: second.meta.watermark })).signals[0]).toMatchObject({
      severity: "critical",
      subject: api,
    });
  });
});
