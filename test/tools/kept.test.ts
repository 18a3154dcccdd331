import { expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import {
  change,
  correction,
  entity,
  event,
  JIRA,
  RESTRICTED,
  relation,
  repository,
  team,
  times,
} from "../support/facts.js";
import { seeded } from "../support/random.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const EVENTS = ["review_requested", "review_requested", "change_merged", "change_reopened"];

const hasTurn = [{ field: "turn", op: "exists" }];

onBothDatabases((newDatabase) => {
  test("a process that has answered before answers as a new one does, whatever came in between", async () => {
    const { pick, chance } = seeded(4);
    const database = await newDatabase();
    const [seasoned, fresh] = [await World.open(database), await World.open(database)];
    const teams = times(2, (n) => team(`t${n}`));
    const repositories = times(4, (n) => repository(`r${n}`));
    const changes = times(8, (n) => change(`c${n}`));
    await seasoned.send([...teams, ...repositories, ...changes].map((subject) => entity(subject)));
    // Only a large scope is sifted, and only there are idle changes kept.
    await seasoned.send(times(510, (n) => relation(change(`old${n}`), "software.belongs_to", teams[0])));
    const sent: any[] = [];
    const someFact = (minute: number) => {
      const options = { minute, ...(chance(0.2) && JIRA), ...(chance(0.2) && RESTRICTED) };
      if (chance(0.3)) return event(pick(changes), `software.${pick(EVENTS)}`, options);
      const status = chance(0.25) ? "inactive" : "active";
      if (chance(0.1))
        return relation(pick(repositories), "identity.same_as", pick(repositories), { status, ...options });
      return chance(0.6)
        ? relation(pick(changes), "software.belongs_to", pick(repositories), { status, ...options })
        : relation(pick(repositories), "organization.owned_by", pick(teams), { status, ...options });
    };
    const answers = (world: World) =>
      Promise.all(
        [AGENT, CLEARED].flatMap((caller) =>
          [
            { scope: teams[0], type: "software.repository" },
            { scope: teams[0], where: hasTurn },
            ...(caller === AGENT ? [{ where: hasTurn }] : []),
          ].map((args) => world.ids(args, caller)),
        ),
      );
    const seen = new Set<string>();
    for (let step = 0; step < 60; step++) {
      const facts = times(2, () => someFact(step));
      const wrong = step % 5 === 4 ? sent.splice(sent.indexOf(pick(sent)), 1) : [];
      await seasoned.offer([...facts, ...wrong.map((fact) => correction(fact))], CLEARED);
      sent.push(...facts);
      await fresh.restart();
      const expected = await answers(fresh);
      expect(await answers(seasoned), `step ${step}`).toEqual(expected);
      seen.add(JSON.stringify(expected));
    }
    expect(seen.size).toBeGreaterThan(20);
  });
});
