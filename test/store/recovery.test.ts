import { expect, onTestFinished, test, vi } from "vitest";
import { tenantsWithDueWork } from "../../src/commands/due.js";
import { sql } from "../../src/db/sql.js";
import { builtInRules } from "../../src/packs/index.js";
import { threshold } from "../../src/signals/conditions/threshold.js";
import { onBothDatabases } from "../support/databases.js";
import { above, change, dated, event, sample } from "../support/facts.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");
const source = { system: "gitlab", instance: "acme" };

onBothDatabases((newDatabase) => {
  test("after three seconds a month ahead, verdicts, timers and staleness are right again", async () => {
    const world = await World.open(newDatabase());
    await world.send(event(pr, "software.review_requested", dated("06-03T08:00")));
    await world.goTo("07-03T09:00");
    await world.runtime.heartbeat(AGENT, { source, expect_every: "1h" });
    const { watermark } = (await world.call("observe")).meta;
    expect(await world.openTitles()).toEqual([expect.stringContaining("needs a reviewer")]);

    world.now = Date.parse("2026-06-03T09:01:00Z") * 1000;
    expect(await tenantsWithDueWork(world.runtime.store)).toEqual(["default"]);
    await world.goTo("06-03T09:01");
    expect(await world.openTitles()).toEqual([]);
    await world.goTo("06-03T10:02");
    expect(await world.call("observe", { since: watermark })).toMatchObject({
      quiet: false,
      stale_sources: [{ new: true }],
    });
    await world.goTo("06-05T08:01");
    expect(await world.openTitles()).toContainEqual(expect.stringContaining("needs a reviewer"));
    expect(await tenantsWithDueWork(world.runtime.store)).toEqual([]);
  });

  test("an upgrade that changes the built-in rules judges everything again", async () => {
    const world = await World.open(newDatabase());
    const overdue = builtInRules().find(({ rule_id }) => rule_id === "software.review_overdue");
    await world.putRule({ ...overdue, enabled: false });
    await world.putRule(above(1));
    await world.send(event(pr, "software.review_requested"), sample(pr, 9));
    expect(await world.openTitles()).toEqual([expect.stringContaining("hours, above")]);
    // This is how an older release would have left it, had it lacked the one rule and had the other built in.
    await world.runtime.database.write(async (transaction) => {
      transaction.run(sql`DELETE FROM rules`);
      transaction.run(sql`UPDATE tenants SET judged_with = 1`);
    });
    await world.restart();
    await world.runtime.settle("default");
    expect(await world.openTitles()).toEqual([expect.stringContaining("needs a reviewer")]);
  });

  test("a rule that throws shows as failing, the rest go on, and it catches up once it works", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(1));
    const warnings = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    const broken = vi.spyOn(threshold, "judge").mockRejectedValue(new TypeError("a secret value"));
    onTestFinished(() => void vi.restoreAllMocks());
    await world.send(sample(pr, 9), event(pr, "software.review_requested", dated("06-01T09:20")));
    await world.goTo("06-03T09:01");
    await world.goTo("06-03T09:30");
    const briefing = await world.call("observe");
    expect(briefing).toMatchObject({
      quiet: false,
      stale_sources: [
        { title: expect.stringContaining("sensus/rule/long-wait reports an error: the rule is failing") },
      ],
      signals: [{ type: "software.review_overdue" }],
    });
    expect(JSON.stringify(briefing)).not.toContain("secret");
    expect(warnings).toHaveBeenCalledWith(expect.stringContaining("long-wait"), {
      detail: expect.stringContaining("a secret value"),
    });

    broken.mockRestore();
    await world.goTo("06-03T09:50");
    expect(await world.openTitles()).toEqual([
      expect.stringContaining("needs a reviewer"),
      expect.stringContaining("hours, above"),
    ]);
  });
});
