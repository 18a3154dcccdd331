import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CONNECTION_MARK } from "../../src/protocol/checkpoint.js";
import { connect, on, started } from "../support/connectors.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import {
  accessChanged,
  at,
  botStatus,
  change,
  correction,
  entity,
  event,
  person,
  RESTRICTED,
} from "../support/facts.js";
import { eventsOf, forge, openTitles } from "../support/forges.js";
import { client } from "../support/http.js";
import { sensus, startServer, variablesFor } from "../support/program.js";
import { repository } from "../support/stand-ins/forge.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");
const ACME = { system: "gitlab", instance: "acme" };
const OWN = { system: "gitlab", instance: "own" };
const DENIED = "PERMISSION_DENIED";
const writer = (name: string, sources?: string[]): any => ({ ...AGENT, name, roles: ["write"], sources });
const [PLAIN, OTHER, NAMED] = [writer("plain"), writer("other"), writer("named", ["gitlab/acme"])];

async function outcomes(world: World, caller: any, ...facts: object[]) {
  return (await world.offer(facts, caller)).map(({ status, error }) => error?.code ?? status);
}

/** Tries each way of acting as a source, and gives the distinct outcomes. */
async function actAs(world: World, caller: any, source: any) {
  const { runtime } = world;
  const sync = (sync_id: string) => ({ tenant_id: "default", sync_id, mode: "snapshot", source }) as const;
  const id = `${caller.name} ${source.instance} ${world.now}`;
  await runtime.startSync(AGENT, sync(`open ${id}`));
  const codes = await outcomes(world, caller, entity(pr, {}, { source }));
  for (const attempt of [
    () => runtime.heartbeat(caller, { source, expect_every: "1h" }),
    () => runtime.readCheckpoints(caller, { source }),
    () => runtime.writeCheckpoints(caller, { source, checkpoints: [{ key: "place/1", value: null }] }),
    () => runtime.commit(caller, { source, observations: [], checkpoints: [{ key: "cursor", value: 1 }], expect: [] }),
    () => runtime.startSync(caller, sync(id)),
    () => runtime.getSync(caller, `open ${id}`),
    () => runtime.abortSync(caller, `open ${id}`),
  ])
    codes.push(
      await attempt().then(
        () => "accepted",
        ({ code }) => code,
      ),
    );
  return [...new Set(codes)];
}

onBothDatabases((newDatabase) => {
  test("only an admin or a key that names it acts as a connection, and other instances stay free", async () => {
    const world = await World.open(newDatabase());
    await connect(world, await started(new GitLab([repository(42, "acme/api")]))).poll();
    expect(await actAs(world, PLAIN, ACME)).toEqual([DENIED]);
    for (const caller of [AGENT, NAMED, writer("system", ["gitlab"])])
      expect(await actAs(world, caller, ACME)).toEqual(["accepted"]);
    for (const caller of [PLAIN, OTHER]) expect(await actAs(world, caller, OWN)).toEqual(["accepted"]);

    const theirs = entity(pr);
    await world.send(theirs);
    expect(await outcomes(world, PLAIN, theirs, accessChanged(pr, null), correction(theirs, { source: OWN }))).toEqual([
      DENIED,
      DENIED,
      DENIED,
    ]);
    // A connection that 0.1.0 stored has no mark.
    await world.runtime.writeCheckpoints(AGENT, { source: ACME, checkpoints: [{ key: CONNECTION_MARK, value: null }] });
    expect(await actAs(world, PLAIN, ACME)).toEqual([DENIED]);
  });

  test("another source that takes a connection's ids first blocks none of its facts or corrections", async () => {
    const pipelines = [1, 2].map((id) => ({
      id,
      at: on("thu 09:00") + id * 1000,
      ok: false,
      trigger: "schedule" as const,
    }));
    const given = () => forge(GitLab, newDatabase, { pipelines });
    const [rehearsal, { world, deliver }] = [await given(), await given()];
    await rehearsal.poll();
    const ids = (await rehearsal.world.exported()).match(/(?<="observation_id":")acme\/[^"]+/g) ?? [];
    const taken = ids.map((observation_id) => entity(pr, {}, { observation_id, source: OWN }));
    expect(new Set(await outcomes(world, PLAIN, ...taken))).toEqual(new Set(["accepted"]));
    for (const way of ["hook", "poll", "hook", "poll"] as const) await deliver(way);
    expect(await openTitles(world)).toEqual([expect.stringMatching(/#1.*2 times/)]);
    expect(await eventsOf(world, "acme/api", "pipeline_finished")).toHaveLength(2);
    expect(await world.ids({ type: pr.type })).toEqual(["pr"]);
    const reserved = entity(pr, {}, { observation_id: "sensus.runtime/1", source: OWN });
    expect(await outcomes(world, PLAIN, reserved)).toEqual([DENIED]);
  });

  test("only a key that names its source says who is a bot, and not of another connection's account", async () => {
    const { world, poll } = await forge(GitLab, newDatabase);
    await poll();
    const owner = writer("owner", ["gitlab/own"]);
    const [theirs, mine] = ["acme/user/8", "ann"].map((id) => botStatus(person(id), true, { source: OWN }));
    expect(await outcomes(world, PLAIN, theirs, mine)).toEqual([DENIED, DENIED]);
    expect(await outcomes(world, owner, theirs, mine)).toEqual([DENIED, "accepted"]);
    expect(await outcomes(world, PLAIN, correction(mine, { source: OWN }))).toEqual([DENIED]);
    for (const caller of [NAMED, AGENT])
      expect(await outcomes(world, caller, botStatus(person("acme/user/8"), true))).toEqual(["accepted"]);
  });

  test("a key that names no source corrects only what it can read, and changes only its own restrictions", async () => {
    const world = await World.open(newDatabase());
    const [open, secret] = [entity(change("open")), entity(change("secret"), {}, RESTRICTED)];
    await world.send(open, secret, entity(pr));
    expect(await outcomes(world, PLAIN, correction(secret), correction(open))).toEqual([DENIED, "accepted"]);
    expect(await outcomes(world, NAMED, correction(secret))).toEqual(["accepted"]);

    const closed = accessChanged(pr, { allow: ["team:a"] });
    expect(await outcomes(world, PLAIN, closed)).toEqual(["accepted"]);
    for (const change of [accessChanged(pr, null), accessChanged(pr, {}), correction(closed)])
      expect(await outcomes(world, OTHER, change)).toEqual([DENIED]);
    expect(await world.ids()).toEqual([]);
    expect(await outcomes(world, PLAIN, accessChanged(pr, null))).toEqual(["accepted"]);
    expect(await world.ids()).toEqual(["pr"]);
    expect(await outcomes(world, NAMED, accessChanged(pr, { allow: ["role:agent"] }))).toEqual(["accepted"]);
    expect(await outcomes(world, PLAIN, accessChanged(pr, null))).toEqual([DENIED]);

    const attributes = { access: null, readers: "all" };
    const widened = event(change("container"), "sensus.access_changed", { details: { attributes } });
    expect([...(await outcomes(world, PLAIN, widened)), ...(await outcomes(world, NAMED, widened))]).toEqual([
      DENIED,
      "accepted",
    ]);
    const { runtime } = world;
    for (const attempt of [
      () => runtime.readCheckpoints(PLAIN, { source: { system: "sensus", instance: "restrictions" } }),
      () => runtime.readCheckpoints(PLAIN, { source: ACME, keys: ["sensus.access/software.change pr"] }),
      () => runtime.commit(PLAIN, { source: ACME, observations: [], checkpoints: [], expect: [], redate_to: at(0) }),
    ])
      await expect(attempt()).rejects.toMatchObject({ code: DENIED });
  });
});

test("a server guards its config's connections from the start, and one that polls from elsewhere once it has", async () => {
  const [here, elsewhere, env] = [scratchDirectory(), scratchDirectory(), variablesFor(await newSqlite())];
  writeFileSync(join(here, "sensus.yaml"), "connections: { near: { type: backstage, files: [none.yaml] } }");
  writeFileSync(join(elsewhere, "sensus.yaml"), "connections: { far: { type: backstage, files: [team.yaml] } }");
  writeFileSync(join(elsewhere, "team.yaml"), "kind: Group\nmetadata: { name: payments }");
  const keyWith = async (...flags: string[]) =>
    (await sensus(["keys", "create", "k", "--roles", "write", ...flags], { env })).stdout.trim();
  const [plain, named] = [await keyWith(), await keyWith("--sources", "backstage/far")];
  const { url, stop } = await startServer({ cwd: here, env });
  onTestFinished(async () => void (await stop()));
  const read = async (instance: string) =>
    (await client(url, plain)("POST", "/v1/checkpoints/read", { source: { system: "backstage", instance } })).status;
  const poll = (key: string) =>
    sensus(["connect", "--once", "--url", url], { cwd: elsewhere, env: { SENSUS_API_KEY: key } });
  expect([await read("near"), await read("far")]).toEqual([403, 200]);
  expect(await poll(plain)).toMatchObject({ code: 1, stderr: expect.stringContaining("--sources") });
  expect([(await poll(named)).code, await read("far")]).toEqual([0, 403]);
});
