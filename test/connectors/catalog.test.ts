import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { connect, edgesOf, on, staleCauses, started } from "../support/connectors.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { times } from "../support/facts.js";
import { Backstage, descriptor } from "../support/stand-ins/backstage.js";
import { repository } from "../support/stand-ins/forge.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { Jira } from "../support/stand-ins/jira.js";
import { PRIVATE_TEXT } from "../support/stand-ins/server.js";
import { AGENT, CLEARED, holding, World } from "../support/world.js";

const catalog = () => [
  descriptor("Group", "payments", { members: ["Member"], parent: "engineering" }),
  descriptor("Group", "platform"),
  descriptor("User", "member", { memberOf: ["payments"] }),
  descriptor("System", "shop", { owner: "platform" }),
  descriptor("Location", "root"),
  descriptor(
    "Component",
    "api",
    { owner: "payments", system: "shop", dependsOn: ["resource:ledger"] },
    { "gitlab.com/project-slug": "Acme/API", "jira/project-key": "ENG, OPS" },
  ),
  descriptor("Resource", "ledger", { owner: "group:default/platform", system: "shop" }),
];

async function setUp(database: any, config?: object) {
  const [world, source] = await Promise.all([World.open(database), started(new Backstage(catalog()))]);
  return { world, source, ...connect(world, source, { name: "catalog", ...config }) };
}

onBothDatabases((newDatabase) => {
  test.for(["catalog gitlab jira", "jira gitlab catalog"])("sources are joined when loaded as %s", async (order) => {
    const { world, poll } = await setUp(newDatabase());
    const createdAt = on("mon 09:00");
    const changes = [
      { number: 1, createdAt, title: "Read UTF-8 for ENG-1024", log: [] as any[] },
      { number: 2, createdAt, branch: "fix_eng-1024-retry", title: "After ENG-7", log: [] },
    ];
    const jira = new Jira(
      ["ENG"],
      [
        { id: 1, key: "ENG-1024", createdAt, log: [] },
        { id: 2, key: "ENG-7", createdAt, log: [], security: true },
      ],
    );
    const polls: any = {
      catalog: poll,
      gitlab: connect(world, await started(new GitLab([repository(42, "acme/api", { changes })])), { name: "git" })
        .poll,
      jira: connect(world, await started(jira), { name: "jira" }).poll,
    };
    for (const name of order.split(" ")) await polls[name]();

    const project = "jira/project/18988";
    expect(await world.ids({ scope: "payments" })).toEqual([
      "payments",
      "git/42!1",
      "git/42!2",
      "component:default/api",
      project,
      "git/42",
      "jira/1",
    ]);
    expect(await edgesOf(world, "ENG-1024")).toEqual([
      "software.authored_by > jira/user/a1",
      `software.belongs_to > ${project}`,
      "software.implemented_by > git/42!1",
      "software.implemented_by > git/42!2",
    ]);
    expect(await edgesOf(world, "acme/api!2")).toEqual([
      "software.authored_by > git/user/7",
      "software.belongs_to > git/42",
      "software.implemented_by < jira/1",
    ]);
    expect(await edgesOf(world, "acme/api!2", CLEARED)).toContain("software.implemented_by < jira/2");
    expect(await edgesOf(world, "api")).toEqual([
      "organization.owned_by > payments",
      "software.belongs_to < git/42",
      `software.belongs_to < ${project}`,
      "software.depends_on > resource:default/ledger",
      "software.part_of > system:default/shop",
    ]);
    expect(await edgesOf(world, "api", holding("colleague"))).toHaveLength(3);
    const { graph } = await world.call("observe", {
      scope: "payments",
      expand: { direction: "incoming", max_depth: 2, relations: ["organization.owned_by", "software.belongs_to"] },
    });
    expect(graph.edges.map(({ subject, target }: any) => `${subject.id} > ${target.id}`)).toEqual([
      "component:default/api > payments",
      `${project} > component:default/api`,
      "git/42 > component:default/api",
    ]);
    expect(await world.exported()).not.toContain(PRIVATE_TEXT);

    changes[0]?.log.push({ action: "retitle", at: world.now / 1000, title: "Read UTF-8" });
    await polls.gitlab();
    expect(await edgesOf(world, "acme/api!1")).toEqual([
      "software.authored_by > git/user/7",
      "software.belongs_to > git/42",
    ]);
    await world.rebuild();
  });

  test("a poll says only what differs: a new owner, a member who left, a deletion and a return", async () => {
    const { world, source, poll } = await setUp(newDatabase());
    await poll();
    expect((await poll()).counts.facts).toBe(0);
    source.entities[0].spec.members = [];
    expect((await poll()).counts.facts).toBe(0);
    source.entities[2].spec.memberOf = [];
    source.entities[5].spec.owner = "platform";
    source.entities.pop();
    await poll();
    expect(await edgesOf(world, "payments")).toEqual(["organization.member_of > engineering"]);
    expect(await world.ids({ scope: "platform" })).toEqual([
      "platform",
      "component:default/api",
      "system:default/shop",
    ]);
    source.entities = catalog();
    await poll();
    expect(await world.ids({ scope: "platform" })).toEqual([
      "platform",
      "resource:default/ledger",
      "system:default/shop",
    ]);
  });

  test("a denied, filtered or broken listing deletes nothing", async () => {
    const { world, source, poll, tryPoll } = await setUp(newDatabase());
    source.entities.push(...times(20, (n) => descriptor("Component", `c${n}`, { owner: "payments" })));
    await poll();
    const before = await world.ids({ scope: "payments" });
    for (const [change, cause] of [
      [{ fault: ({ query }: any) => (query.cursor ? { status: 503 } : undefined) }, "503"],
      [{ fault: () => undefined, entities: catalog() }, "Most of its entities"],
      [{ token: "another" }, "It lists no entities"],
    ] as const) {
      Object.assign(source, change);
      await tryPoll();
      expect([await staleCauses(world), await world.ids({ scope: "payments" })]).toEqual([
        expect.stringContaining(cause),
        before,
      ]);
    }
  });

  test("checkpoints travel with an export, and an erased person leaves none", async () => {
    const { world, source, poll } = await setUp(newDatabase());
    await poll();
    const copy = await World.open(newDatabase());
    await copy.import(await world.exported());
    copy.now = world.now;
    expect((await connect(copy, source, { name: "catalog" }).poll()).counts.facts).toBe(0);
    await world.runtime.erase(AGENT, { subject: { type: "person", id: "user:default/member" } });
    expect(await world.exported()).not.toContain("default/member");
  });
});

test("readers bind what the catalog said before", async () => {
  const { world, source, poll } = await setUp(newSqlite());
  await poll();
  await connect(world, source, { name: "catalog", readers: ["role:agent"] }).poll();
  expect([await world.ids({}, holding("colleague")), (await world.ids()).length]).toEqual([[], 7]);
});

test.for([
  [{ "backstage.io/source-location": "url:https://git.example.com/acme/api/-/tree/main/" }, true],
  [{ "backstage.io/managed-by-location": "url:https://git.example.com/acme/api/-/blob/main/catalog-info.yaml" }, true],
  [{ "backstage.io/managed-by-location": "url:https://git.example.com/acme/api/-/blob/main/teams/api.yaml" }, false],
  [{ "gitlab.com/project-id": 42 }, true],
  [{ "gitlab.com/project-id": "42", "gitlab.com/instance": "other.example.com" }, false],
  [{ "github.com/project-slug": "acme/api" }, false],
] as const)("%j names the GitLab repository: %s", async ([annotations, isJoined]) => {
  const { world, source, poll } = await setUp(newSqlite());
  source.entities = [descriptor("Component", "api", { owner: "payments" }, annotations)];
  const gitlab = connect(world, await started(new GitLab([repository(42, "acme/api")])));
  await gitlab.poll();
  await poll({ connections: [{ name: "acme", ...gitlab.settings }] });
  expect((await world.ids({ scope: "payments" })).includes("acme/42")).toBe(isJoined);
});

test("descriptor files give the same world as a server, however they are saved, and a broken one costs nothing", async () => {
  const served = await setUp(newSqlite());
  await served.poll();
  const directory = scratchDirectory();
  mkdirSync(join(directory, "services/api"), { recursive: true });
  const documents = catalog().map((one) => stringify(one));
  writeFileSync(
    join(directory, "org.yaml"),
    `\ufeff# Teams\r\n${documents.slice(0, 5).join("---\n").replaceAll("\n", "\r\n")}---\r\n\r\n`,
  );
  writeFileSync(join(directory, "services/api/catalog-info.yaml"), documents.slice(5).join("---\n"));
  const { world, poll, tryPoll } = await setUp(newSqlite(), {
    url: undefined,
    token_env: undefined,
    files: ["*.yaml", "services"],
  });
  await poll({ configDirectory: directory });
  const picture = async (one: World) => Promise.all((await one.ids()).map(async (id) => [id, await edgesOf(one, id)]));
  expect(await picture(world)).toEqual(await picture(served.world));
  writeFileSync(join(directory, "org.yaml"), `kind: Group\ntoken: [${PRIVATE_TEXT}\n`);
  await tryPoll({ configDirectory: directory });
  expect(await staleCauses(world)).toMatch(/org\.yaml: .* line \d/);
  expect(await picture(world)).toEqual(await picture(served.world));
  expect(await world.exported()).not.toContain(PRIVATE_TEXT);
});
