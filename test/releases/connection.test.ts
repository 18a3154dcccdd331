import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { connect, started, waitsIn } from "../support/connectors.js";
import { onBothDatabases } from "../support/databases.js";
import { change, person } from "../support/facts.js";
import { COLLEAGUE } from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { AGENT, World } from "../support/world.js";
import { backfilledRepository, LEAKED, STUCK } from "./connection-0.1.0/source.js";

const EXPORT = gunzipSync(readFileSync(new URL("connection-0.1.0/export.jsonl.gz", import.meta.url))).toString();

onBothDatabases((newDatabase) => {
  async function upgraded() {
    const world = await World.open(newDatabase());
    await world.import(EXPORT);
    return world;
  }

  test.for([
    ["gitlab", GitLab, 42, "!"],
    ["github", GitHub, 43, "#"],
  ] as const)(
    "a %s connection that 0.1.0 backfilled carries on, and counts nothing twice",
    async ([name, Vendor, id, sign]) => {
      const [world, source] = await Promise.all([upgraded(), started(new Vendor([backfilledRepository(id)]))]);
      const events = async () =>
        (await world.items("timeline", { subject: `${name}/${id}${sign}1` })).flatMap(({ data }) =>
          data.type?.startsWith("software.") ? data.type.slice(9) : [],
        );
      const entities = await world.ids({ type: "software.change" });
      expect(await events()).toEqual(["change_opened", "review_requested", "review_completed", "change_merged"]);

      await connect(world, source, { name, bots: ["ci-helper"] }).poll();
      expect(await waitsIn(world, `${name}/${id}`)).toEqual([6, 6]);
      // The reviews that 0.1.0 withdrew come back once their account is no longer listed.
      const { poll } = connect(world, source, { name });
      await poll();
      expect(await waitsIn(world, `${name}/${id}`)).toEqual([1, 1]);
      expect(await events()).toEqual([
        "change_opened",
        "review_requested",
        "review_completed",
        "review_completed",
        "change_merged",
      ]);
      const timeline = await world.items("timeline", { subject: `${name}/${id}${sign}1` });
      expect(timeline.flatMap(({ data }) => data.attributes?.verdict ?? [])).toEqual(["commented", "approved"]);
      const { entity } = await world.call("inspect", { entity: `${name}/${id}${sign}1` });
      expect(entity.attributes).toMatchObject({ labels: [], merged_at: "2026-05-25T16:00:00.000Z" });
      expect((await world.ids({ type: "software.change" })).sort()).toEqual(entities.sort());
      expect((await poll({ reconcile: true })).counts.facts).toBe(0);
      await world.rebuild();
    },
  );

  test("filling in the past brings back neither a person nor a change that was erased before the upgrade", async () => {
    const [world, source] = await Promise.all([upgraded(), started(new GitLab([backfilledRepository(42)]))]);
    const erased = [person(`gitlab/user/${COLLEAGUE.id}`), change("gitlab/42!2")];
    for (const subject of erased) expect((await world.runtime.erase(AGENT, { subject })).erased).toBeGreaterThan(0);
    await connect(world, source, { name: "gitlab" }).poll();
    const exported = await world.exported();
    for (const { id } of erased) expect(exported).not.toContain(`"id":"${id}"`);
    expect((await world.call("inspect", { entity: "gitlab/42!1" })).entity.attributes.labels).toEqual([]);
  });

  test.for(["poll", "hook"])(
    "the next %s mends the issues on which 0.1.0's checkpoints and log disagree",
    async (way) => {
      const repo = { ...backfilledRepository(42), issues: [LEAKED, STUCK] };
      const [world, source] = await Promise.all([upgraded(), started(new GitLab([repo]))]);
      const readable = () => world.ids({ type: "software.work_item", scope: "gitlab/42" });
      const { poll, hook } = connect(world, source, { name: "gitlab" });
      expect(await readable()).toEqual(["gitlab/42#11"]);
      if (way === "poll") await poll();
      else
        for (const issue of repo.issues) await hook(source.issueHook(repo, { ...issue, updatedAt: world.now / 1000 }));
      expect(await readable()).toEqual(["gitlab/42#12"]);
    },
  );
});
