import { expect, test } from "vitest";
import { renderAnswer } from "../../src/cli/render.js";
import { newSqlite } from "../support/databases.js";
import { above, change, entity, sample } from "../support/facts.js";
import { World } from "../support/world.js";

const pr = change("pr");

test("a sample behind a Signal is shown with its metric and value", async () => {
  const world = await World.open(newSqlite());
  await world.putRule(above(7));
  await world.send(sample(pr, 9));
  const [{ signal_id }] = await world.signals();
  const answer = await world.call("get_evidence", { evidence: `sensus://derivation/signal/${signal_id}` });
  expect(renderAnswer("get_evidence", answer)).toContain("wait = 9");
});

test("a source's attributes are shown as they are, even if they look like a part of an answer", async () => {
  const world = await World.open(newSqlite());
  await world.send(entity(pr, { attributes: { findings: [{ severity: "high", cve: "CVE-1" }] } }));
  expect(renderAnswer("inspect", await world.call("inspect", { entity: pr }))).toMatch(/SEVERITY +CVE\n +high +CVE-1/);
});
