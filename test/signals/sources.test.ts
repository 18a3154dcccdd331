import { expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import { change, entity, event, RESTRICTED } from "../support/facts.js";
import { serve } from "../support/http.js";
import { workingDay } from "../support/reviews.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");
const source = { system: "gitlab", instance: "acme" };

async function staleAfter(world: World, seconds: number, args = {}) {
  world.wait(seconds);
  await world.runtime.settle("default");
  const { quiet, note, stale_sources = [] } = await world.call("observe", args);
  expect(quiet).toBe(stale_sources.length === 0 && !note);
  return stale_sources.map(({ title }: any) => title).join();
}

onBothDatabases((newDatabase) => {
  test("a source is stale when it misses expect_every, even if it never came, and a duplicate shows it alive", async () => {
    const world = await World.open(newDatabase());
    const fact = entity(pr);
    await world.runtime.putSettings(AGENT, { sources: [{ ...source, expect_every: "1h" }] });
    expect([await staleAfter(world, 3599), await staleAfter(world, 2)]).toEqual([
      "",
      "Nothing has come from gitlab/acme for over 1 hour",
    ]);
    for (const _ of ["new", "duplicate"]) {
      await world.send(fact);
      expect((await world.call("observe")).quiet).toBe(true);
      expect(await staleAfter(world, 3601, { scope: pr, since: "0s", include: ["state"] })).toContain("gitlab/acme");
    }
    const [{ signal_id }] = await world.signals();
    await world.runtime.acknowledge(AGENT, signal_id, {});
    expect([await staleAfter(world, 1), await world.ids()]).toEqual(["", ["pr"]]);
  });

  test("a heartbeat keeps a silent source fresh, its error is stale at once, and only changes are logged", async () => {
    const world = await World.open(newDatabase());
    const { request } = await serve(world);
    const beat = async (error?: string) =>
      expect((await request("POST", "/v1/heartbeats", { source, expect_every: "10m", error })).body).toEqual({});
    for (const _ of [1, 2, 3]) {
      await beat();
      expect(await staleAfter(world, 500)).toBe("");
    }
    expect(await world.items("timeline", { subject: "gitlab/acme" })).toHaveLength(1);
    await beat("401 Unauthorized");
    expect((await world.call("observe")).stale_sources[0].title).toContain("reports an error: 401 Unauthorized");
    await beat();
    await world.rebuild();
    const copy = await World.open(newDatabase());
    await copy.import(await world.exported());
    copy.now = world.now;
    for (const one of [world, copy])
      expect([await staleAfter(one, 0), await staleAfter(one, 601)]).toEqual([
        "",
        "Nothing has come from gitlab/acme for over 10 minutes",
      ]);
  });

  test.for<[string, number, object, boolean]>([
    ["every working day", 1, {}, true],
    ["every third", 3, {}, false],
    ["every day, but only what is hidden", 1, RESTRICTED, false],
  ])("a source that delivered %s, and then not for two", async ([, every, options, isShown]) => {
    const world = await World.open(newDatabase());
    for (let day = 0; day <= 12; day += every) {
      world.now = (workingDay(day) + 9 * 3_600_000) * 1000;
      await world.send(event(pr, "e", options));
    }
    // The last was on a Friday, so the weekend does not count.
    expect(await staleAfter(world, 95 * 3600)).toBe("");
    expect(Boolean(await staleAfter(world, 2 * 3600))).toBe(isShown);
  });
});
