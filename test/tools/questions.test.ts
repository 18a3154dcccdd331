import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { Company } from "../support/company.js";
import { onBothDatabases } from "../support/databases.js";
import { questionsOf } from "../support/questions.js";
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
  });
});
