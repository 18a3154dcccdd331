import { expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import { above, entity, ownedBy, RESTRICTED, repository, sample, team, times } from "../support/facts.js";
import { review, workingDay } from "../support/reviews.js";
import { CLEARED, World } from "../support/world.js";

const [api, billing, search] = [repository("api"), team("billing"), team("search")];

onBothDatabases((newDatabase) => {
  test("with nothing to look at, a briefing says so and is not quiet", async () => {
    const world = await World.open(newDatabase());
    const blind = { quiet: false, note: expect.stringContaining("nothing to look at") };
    expect([await world.call("observe"), await world.call("observe", { since: "1d" })]).toMatchObject([blind, blind]);
    await world.send(entity(api, {}, RESTRICTED));
    expect([await world.call("observe"), await world.call("observe", {}, CLEARED)]).toMatchObject([
      blind,
      { quiet: true },
    ]);
  });

  test("a warning that comes and goes between two looks is listed as resolved, and wakes no one", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(api));
    await world.putRule(above(7));
    const since = (await world.call("observe")).meta.watermark;
    await world.sendInTurn(sample(api, 9), sample(api, 1, { minute: 1 }));
    const { meta, ...news } = await world.call("observe", { since });
    expect(news).toMatchObject({ quiet: true, resolved: [{ subject: api, status: "resolved" }] });
    expect((await world.call("observe", { since: meta.watermark })).resolved).toBeUndefined();
  });

  test("a warning that a team inherits is news for that team, once", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(entity(search), ownedBy(api, billing), sample(api, 9));
    let since = (await world.call("observe")).meta.watermark;
    const isQuiet = async () => {
      const answers = await Promise.all(
        [search, billing, undefined].map((scope) => world.call("observe", { scope, since })),
      );
      since = answers[0].meta.watermark;
      return answers.map(({ quiet }) => quiet);
    };
    await world.send(ownedBy(api, search, { minute: 1 }));
    expect(await isQuiet()).toEqual([false, true, true]);
    // Saying the same ownership again is no handover.
    await world.send(ownedBy(api, search, { minute: 2 }));
    expect(await isQuiet()).toEqual([true, true, true]);
  });

  test("what two teams own is in each one's briefing under its own name", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      ownedBy(api, billing),
      ownedBy(api, search),
      times(2, (n) => review(api, `${n}`, "ana", workingDay(-5), undefined)),
    );
    const owners = async (scope?: object) =>
      (await world.call("observe", { scope })).signals.map(({ owner, count }: any) => `${owner.id} ${count}`).sort();
    expect([await owners(search), await owners(billing), await owners()]).toEqual([
      ["search 2"],
      ["billing 2"],
      ["billing 2", "search 2"],
    ]);
  });
});
