import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { connect, on, started, waitsIn } from "../../support/connectors.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../../support/databases.js";
import { times } from "../../support/facts.js";
import { sensus, variablesFor } from "../../support/program.js";
import { COLLEAGUE, PLAIN_BOT, person, repository } from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import { World } from "../../support/world.js";

const createdAt = on("mon 09:00");
const approval = (moment: string) => ({ action: "approve", at: on(moment), by: COLLEAGUE });
const answered = (count: number, moment: string) =>
  times(count, (n) => ({
    number: n + 1,
    createdAt,
    log: [{ action: "comment", at: on(moment), by: PLAIN_BOT }, approval("mon 15:00")],
  }));

async function setUp(Vendor: typeof GitLab | typeof GitHub, way: string, database: any, changes: any[]) {
  const repo = repository(42, "acme/api", { changes });
  const [world, source] = await Promise.all([World.open(database), started(new Vendor([repo]))]);
  /** Gives the shortest and the longest wait, in hours, once all has been delivered under this config. */
  async function waitsUnder(config: object = {}) {
    const connection = connect(world, source, config);
    await (way === "poll" ? connection.poll() : connection.hook(...changes.flatMap((one) => source.hooks(repo, one))));
    return waitsIn(world, "acme/api");
  }
  return { world, waitsUnder };
}

onBothDatabases((newDatabase) => {
  describe.for([
    ["GitLab", "hook", GitLab],
    ["GitLab", "poll", GitLab],
    ["GitHub", "hook", GitHub],
    ["GitHub", "poll", GitHub],
  ] as const)("%s by %s", ([, way, Vendor]) => {
    test("an account that comments within seconds is a bot, unless it is among the people", async () => {
      const { world, waitsUnder } = await setUp(Vendor, way, newDatabase(), answered(5, "mon 09:00:36"));
      expect(await waitsUnder()).toEqual([6, 6]);
      expect(await waitsUnder({ people: ["@CI-Helper"] })).toEqual([0.01, 0.01]);
      expect([await waitsUnder(), await waitsUnder()]).toEqual([
        [6, 6],
        [6, 6],
      ]);
      expect((await world.exported()).match(/sensus\.bot_status/g)).toHaveLength(3);
    });

    test("an account's reviews count again once it is taken off bots", async () => {
      const { waitsUnder } = await setUp(Vendor, way, newDatabase(), answered(2, "mon 11:00"));
      expect(await waitsUnder({ bots: ["ci-helper"] })).toEqual([6, 6]);
      expect(await waitsUnder()).toEqual([2, 2]);
      expect(await waitsUnder({ bots: ["ci-helper"] })).toEqual([6, 6]);
    });

    test("the changes of dependency bots are left out of the waits", async () => {
      const bots = [person(20, "project_42_bot", true), person(21, "renovate-bot"), person(22, "updater")];
      const changes = [
        ...times(3, () => ({ log: [approval("mon 15:00")] })),
        ...bots.map((author) => ({ author, log: [approval("mon 09:06")] })),
      ].map((fields, n) => ({ number: n + 1, createdAt, ...fields }));
      const { waitsUnder } = await setUp(Vendor, way, newDatabase(), changes);
      expect(await waitsUnder({ bots: ["updater"] })).toEqual([6, 6]);
    });
  });
});

test("doctor names the account that hooks have shown to be a bot", async () => {
  const [database, cwd] = [await newSqlite(), scratchDirectory()];
  await (await setUp(GitLab, "hook", database, answered(5, "mon 09:00:04"))).waitsUnder();
  writeFileSync(join(cwd, "sensus.yaml"), "connections: {acme: {type: gitlab, webhook_secret_env: SECRET}}");
  const { stdout } = await sensus(["doctor"], { cwd, env: variablesFor(database) });
  expect(stdout).toContain("source acme: ci-helper answered 5 of 5 changes within a minute, so it counts as a bot");
});
