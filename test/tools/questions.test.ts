import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { Company } from "../support/company.js";
import { onBothDatabases } from "../support/databases.js";
import { questionsOf, weekdayHours } from "../support/questions.js";
import { World } from "../support/world.js";

const NOW = Date.parse("2026-07-15T15:00:00Z");

onBothDatabases((newDatabase) => {
  test("a lead's questions each take at most two calls and 800 tokens, and agree with the raw events", async () => {
    const world = await World.open(newDatabase());
    const company = new Company({ teams: 2, days: 80, changesADay: 4, now: NOW });
    world.now = NOW * 1000 - 100e6;
    await world.send([...company.batches()]);
    await world.goTo("07-15T15:00");

    const busy = company.changes.find(({ team, turn }) => team === "Payments" && turn) as any;
    for (const { text, calls, told, truth } of questionsOf(company, "Payments", busy.author)) {
      const answers = await Promise.all(calls.map(([tool, args]) => world.call(tool, args)));
      expect.soft(told(...answers), text).toEqual(truth);
      expect.soft(JSON.stringify(truth), text).toMatch(/[1-9]/);
      expect.soft(countTokens(JSON.stringify(answers)), text).toBeLessThanOrEqual(800);
    }

    const { results } = await world.call("compare", {
      metric: "software.time_to_merge",
      current: "last_month",
      group_by: ["subject"],
      limit: 1,
    });
    const inJune = company.changes.filter(
      ({ createdAt, closedAt, mergedAt }) => new Date(createdAt).getUTCMonth() === 5 && (mergedAt || !closedAt),
    );
    const took = ({ createdAt, mergedAt = NOW }: any) => weekdayHours(createdAt, mergedAt);
    expect(results[0].group.subject).toBe(inJune.reduce((a, b) => (took(b) > took(a) ? b : a)).key);

    const unsent = await world.call("compare", { event: "software.pipeline_finished", current: "4w", bucket: "1w" });
    expect(unsent).toMatchObject({ results: [{ current: null }], note: expect.stringContaining("pipeline_finished") });
    expect(unsent.buckets ?? []).toEqual([]);
    const unassigned = await world.call("query", {
      resource: "entity",
      type: "work_item",
      fields: ["assignee"],
      limit: 1,
    });
    expect(unassigned).toMatchObject({ items: [{}], note: expect.stringContaining("assignee") });
  });
});
