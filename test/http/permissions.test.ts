import { readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { createServer } from "../../src/http/server.js";
import { ROLES } from "../../src/identity/caller.js";
import { readIdentity } from "../../src/identity/file.js";
import { builtInResolver } from "../../src/identity/resolve.js";
import { operator } from "../../src/index.js";
import { TOOLS } from "../../src/tools/index.js";
import { onBothDatabases } from "../support/databases.js";
import { above, at, change, correction, entity, JIRA, sample, state } from "../support/facts.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");
const GITLAB = { system: "gitlab", instance: "acme" };
const window = { from: at(-1), to: at(1) };
const sync = (sync_id: string, source = GITLAB) =>
  ({ tenant_id: "default", sync_id, mode: "snapshot", source }) as const;

const ARGUMENTS: Record<string, object> = {
  observe: {},
  inspect: { entity: pr },
  timeline: { subject: pr },
  query: { resource: "entity" },
  compare: { metric: "wait", current: window, baseline: window },
  get_evidence: { evidence: "sensus://observation/default/known" },
};

type Row = [route: string, needs: string, path?: string, body?: object];

/** Each route, with the roles of which it needs one. */
const table = (signal: string): Row[] => [
  ["GET /", "nothing"],
  ["GET /assets/:file", "nothing", `/assets/${readdirSync("dist/console/assets")[0]}`],
  ["GET /v1/caller", "read"],
  ["GET /health", "nothing"],
  ["GET /ready", "nothing"],
  ["GET /openapi.json", "nothing"],
  ["GET /.well-known/oauth-protected-resource", "nothing"],
  ["GET /.well-known/oauth-protected-resource/mcp", "nothing"],
  ["POST /hooks/:connection", "its secret", "/hooks/acme"],
  ["GET /metrics", "monitor admin"],
  ["POST /v1/observations", "write", undefined, entity(pr)],
  ["POST /v1/observations/batch", "write", undefined, { observations: [entity(pr)] }],
  ["GET /v1/observations/*", "read", "/v1/observations/known"],
  ["POST /v1/signal-rules", "admin", undefined, { tenant_id: "default", rule: above(99, { rule_id: "new" }) }],
  ["GET /v1/signal-rules", "read"],
  ["DELETE /v1/signal-rules/:id", "admin", "/v1/signal-rules/new"],
  ["GET /v1/settings", "read"],
  [
    "PUT /v1/settings",
    "admin",
    undefined,
    { sources: [{ system: "tenant-secret", instance: "x", expect_every: "9d" }], tenant_id: "default" },
  ],
  ["POST /v1/syncs", "write", undefined, sync("new")],
  ["GET /v1/syncs/:id", "write", "/v1/syncs/new"],
  ["POST /v1/syncs/:id/complete", "write", "/v1/syncs/new/complete"],
  ["DELETE /v1/syncs/:id", "write", "/v1/syncs/open"],
  ["POST /v1/signals/:id/ack", "triage", `/v1/signals/${signal}/ack`],
  ["DELETE /v1/signals/:id/ack", "triage", `/v1/signals/${signal}/ack`],
  ["POST /v1/heartbeats", "write", undefined, { source: GITLAB, expect_every: "1h" }],
  ["POST /v1/checkpoints", "write", undefined, { source: GITLAB, checkpoints: [{ key: "a", value: 1 }] }],
  ["POST /v1/commits", "write", undefined, { source: GITLAB, observations: [], checkpoints: [], expect: [] }],
  ["POST /v1/checkpoints/read", "write", undefined, { source: GITLAB }],
  ...TOOLS.flatMap(({ name }): Row[] => [
    ["POST /v1/tools/:id", "read", `/v1/tools/${name}`, ARGUMENTS[name]],
    [
      "POST /mcp",
      "read",
      undefined,
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: ARGUMENTS[name] } },
    ],
  ]),
  ["GET /mcp", "read"],
  ["DELETE /mcp", "read"],
  ["POST /v1/erasures", "admin", undefined, { observation_id: "known" }],
];

async function setUp(database: any, onlyTenant?: string) {
  const world = await World.open(database);
  const { runtime } = world;
  await world.putRule(above(7, { name: "tenant-secret" }));
  await world.send(
    sample(pr, 9, { observation_id: "known", unit: "tenant-secret" }),
    state(pr, "status", "tenant-secret"),
    entity(pr, { name: "tenant-secret" }),
  );
  await runtime.startSync(AGENT, { ...sync("open"), scope: { id_prefix: "tenant-secret" } });
  await runtime.writeCheckpoints(AGENT, { source: GITLAB, checkpoints: [{ key: "cursor", value: "tenant-secret" }] });
  const resolve = builtInResolver(runtime, { identity: readIdentity(undefined), home: AGENT });
  const app = createServer({ runtime, host: "127.0.0.1", resolve, onlyTenant, issuer: "https://id.example" });
  const served = new Set<string>();
  app.addHook("onRoute", ({ method, url }) => {
    for (const one of [method].flat()) if (one !== "HEAD") served.add(`${one} ${url}`);
  });
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => app.close());
  async function ask([route, , path, body]: Row, key?: string) {
    const [method, pattern] = route.split(" ");
    const headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...(key && { authorization: `Bearer ${key}` }),
    };
    const reply = await fetch(url + (path ?? pattern), { method, headers, body: JSON.stringify(body) });
    return { status: reply.status, text: await reply.text() };
  }
  const keyFor = async (grant: object, tenant = "default") =>
    (await runtime.createKey(operator(tenant), { name: "test", ...grant })).secret;
  return { world, served, ask, keyFor, rows: table((await world.signals())[0].signal_id) };
}

onBothDatabases((newDatabase) => {
  test("every route and tool, with every role, with none, and with another tenant's key", async () => {
    const { world, served, ask, keyFor, rows } = await setUp(newDatabase());
    expect([...served].sort()).toEqual([...new Set(rows.map(([route]) => route))].sort());
    const keys = await Promise.all(ROLES.map(async (role) => [role, await keyFor({ roles: [role] })] as const));
    const foreigner = await keyFor({ roles: ROLES, clearance: "restricted" }, "other");
    for (const row of rows) {
      const [route, needs, path] = row;
      const statusOf = async (key?: string) => `${route} ${path} ${(await ask(row, key)).status}`;
      if (needs === "nothing" || needs === "its secret") {
        for (const key of [undefined, foreigner])
          expect(await statusOf(key)).toMatch(needs === "nothing" ? /200$/ : /404$/);
        continue;
      }
      const before = await world.exported();
      expect([await statusOf(), await statusOf("sensus_wrong")]).toEqual([
        expect.stringMatching(/401$/),
        expect.stringMatching(/401$/),
      ]);
      for (const [role, key] of keys)
        if (!needs.includes(role)) expect(`${role} ${await statusOf(key)}`).toMatch(/403$/);
      expect((await ask(row, foreigner)).text).not.toMatch(/tenant-secret|sensus_http/);
      expect(await world.exported()).toBe(before);
      for (const [role, key] of keys) {
        if (!needs.includes(role)) continue;
        const allowed = await ask(row, key);
        expect(`${route} ${allowed.status} ${allowed.text}`).toMatch(
          /^(GET|DELETE) \/mcp 405|^\S+ \S+ 20[01] (?![\s\S]*"isError":true)/,
        );
      }
    }
  });

  test("with a pinned tenant, another's key is refused on every route", async () => {
    const { ask, keyFor, rows } = await setUp(newDatabase(), "default");
    const foreigner = await keyFor({ roles: ROLES }, "other");
    const keyed = rows.filter(([, needs]) => needs !== "nothing" && needs !== "its secret");
    expect(await Promise.all(keyed.map(async (row) => (await ask(row, foreigner)).status))).toEqual(
      keyed.map(() => 403),
    );
  });

  test("a key for one source writes, corrects, syncs and remembers as no other", async () => {
    const { world, ask, keyFor, rows } = await setUp(newDatabase());
    const [jiraOnly, gitlabOnly] = [
      await keyFor({ roles: ["write"], sources: ["jira", "gitlab/elsewhere"] }),
      await keyFor({ roles: ["write"], sources: ["gitlab/acme"] }),
    ];
    for (const row of rows.filter(([, needs]) => needs === "write")) {
      expect((await ask(row, jiraOnly)).text).toContain("PERMISSION_DENIED");
      expect((await ask(row, gitlabOnly)).text).not.toContain('"error"');
    }
    const theirs = entity(pr, {}, JIRA);
    await world.send(theirs);
    const post = async (fact: object, key: string) =>
      (await ask(["POST /v1/observations", "", undefined, fact], key)).status;
    expect([await post(correction(theirs), gitlabOnly), await post(correction(theirs, JIRA), jiraOnly)]).toEqual([
      403, 200,
    ]);
  });
});
