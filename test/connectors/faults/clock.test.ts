import { expect, test } from "vitest";
import { connect, edgesOf, on, started, waitsIn } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import { Backstage, descriptor } from "../../support/stand-ins/backstage.js";
import { COLLEAGUE, repository } from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import { AGENT, holding, World } from "../../support/world.js";

const YEAR = 365 * 86_400;

async function aYearAhead(world: World, work: () => Promise<unknown>) {
  world.wait(YEAR);
  await work();
  world.wait(-YEAR);
}

onBothDatabases((newDatabase) => {
  test("with hooks alone, waits count after a first hook a year ahead", async () => {
    const repo = repository(42, "acme/api");
    const [world, source] = await Promise.all([World.open(newDatabase()), started(new GitLab([repo]))]);
    const { hook } = connect(world, source, { token_env: undefined });
    const opened = (number: number, createdAt: number, log: any[] = []) =>
      source.hooks(repo, { number, createdAt, log });
    world.now = on("mon 09:00") * 1000;
    await aYearAhead(world, () => hook(...opened(1, world.now / 1000)));
    await hook(...opened(2, on("mon 09:00"), [{ action: "merge", at: on("mon 09:01") }]));
    world.now = on("wed 09:00") * 1000;
    await hook(...opened(3, on("tue 09:00"), [{ action: "approve", at: on("tue 11:00"), by: COLLEAGUE }]));
    expect(await waitsIn(world, "acme/api")).toEqual([2]);
    expect((await world.exported()).match(/"complete_since":"\d{4}/g)?.at(-1)).toContain("2026");
  });

  test.for([true, false])(
    "a catalog's owner changes after a poll a year ahead, which was the first: %s",
    async (isFirst) => {
      const [world, source] = await Promise.all([World.open(newDatabase()), started(new Backstage([]))]);
      const pollWith = (owner: string) => {
        source.entities = [descriptor("Component", "api", { owner })];
        return connect(world, source, { readers: ["role:agent", owner] }).poll();
      };
      if (!isFirst) await pollWith("first");
      await aYearAhead(world, async () => [await pollWith("second"), await pollWith("third")]);
      for (const owner of ["fourth", "second"]) {
        await pollWith(owner);
        expect(await edgesOf(world, "component:default/api", holding(owner))).toEqual([
          `organization.owned_by > ${owner}`,
        ]);
      }
      expect((await pollWith("second")).counts.facts).toBe(0);
      await world.rebuild();
      expect([await world.ids({ scope: "second" }), await world.ids({}, holding("third"))]).toEqual([
        expect.arrayContaining(["component:default/api"]),
        [],
      ]);
    },
  );

  test.for([
    ["GitLab", GitLab],
    ["GitHub", GitHub],
  ] as const)("%s is followed again after a poll a year ahead", async ([, Vendor]) => {
    const issue = { number: 9, createdAt: on("mon 09:00") };
    const repo = repository(42, "acme/api", { visibility: "public", issues: [issue, { ...issue, number: 10 }] });
    const [world, source] = await Promise.all([World.open(newDatabase()), started(new Vendor([repo]))]);
    const pollWith = (config: object) => connect(world, source, config).poll();
    await pollWith({});
    Object.assign(repo, { visibility: "private", path: "acme/wrong", issues: repo.issues.slice(1) });
    await aYearAhead(world, () => pollWith({ owners: { 42: "first" }, readers: ["team:first"] }));
    expect(await world.ids()).toEqual([]);

    Object.assign(repo, { visibility: "public", path: "acme/right", issues: [issue, ...repo.issues] });
    repo.changes.push({ number: 1, createdAt: world.now / 1000, log: [] });
    await pollWith({ owners: { 42: "second" } });
    const outsider = holding("colleague");
    expect((await world.call("inspect", { entity: "acme/42" }, outsider)).entity.name).toBe("acme/right");
    expect(await world.ids({ scope: "second", type: "software.work_item" }, outsider)).toHaveLength(2);
    expect(await world.ids({ scope: "second", type: "software.change" }, outsider)).toHaveLength(1);
    expect((await edgesOf(world, "acme/42", AGENT)).filter((edge: string) => edge.includes("owned_by"))).toEqual([
      "organization.owned_by > second",
    ]);
    expect((await pollWith({ owners: { 42: "second" } })).counts.facts).toBe(0);
  });
});
