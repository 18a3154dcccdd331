import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { generateKeyPair, UnsecuredJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { callerFrom } from "../../src/identity/claims.js";
import { readIdentity } from "../../src/identity/file.js";
import { operator } from "../../src/index.js";
import { startServer as startLibraryServer } from "../../src/server.js";
import { freePort } from "../support/cluster.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { change, entity, RESTRICTED } from "../support/facts.js";
import { client } from "../support/http.js";
import { CLIENT, startIssuer } from "../support/issuer.js";
import { sensus, startServer, variablesFor } from "../support/program.js";
import { World } from "../support/world.js";

const ENTITIES = { resource: "entity" };

function identityFile(identity: object | string) {
  const path = join(scratchDirectory(), "identity.json");
  writeFileSync(
    path,
    typeof identity === "string" ? identity : `\ufeff${JSON.stringify(identity, null, 1).replaceAll("\n", "\r\n")}`,
  );
  return path;
}

async function serveWith(identity: (resource: string) => object, variables: object = {}) {
  const [world, port] = await Promise.all([World.open(newSqlite()), freePort()]);
  await world.send(
    entity(change("open"), {}, { access: { classification: "public" } }),
    entity(change("team"), {}, { access: { allow: ["team:payments"] } }),
    entity(change("secret"), {}, RESTRICTED),
  );
  const resource = `http://127.0.0.1:${port}/mcp`;
  const server = await startServer({
    env: {
      ...variablesFor(world.database),
      PORT: String(port),
      SENSUS_IDENTITY: identityFile(identity(resource)),
      ...variables,
    },
  });
  onTestFinished(async () => void (await server.stop()));
  const sees = async (token: string) => {
    const { status, body } = await client(server.url, token)("POST", "/v1/tools/query", ENTITIES);
    return status === 200 ? (body.items ?? []).map(({ id }: any) => id) : status;
  };
  return { ...server, resource, sees };
}

const MAPPING = {
  principals: [{ claim: "groups", prefix: "group:", map: { "Payments Team": "team:payments" } }],
  clearance: {
    claim: "clearance",
    from_groups: { security: "restricted", contractors: "public" },
    ceiling: "confidential",
  },
  roles: { from_groups: { ops: ["write", "admin"] } },
};

test("a real issuer's tokens are mapped, capped and checked, through a rotation and an outage", async () => {
  const issuer = await startIssuer();
  const { resource, sees, url, output } = await serveWith((audience) => ({
    oidc: { issuer: issuer.url, audience },
    mapping: MAPPING,
    api_key: "shared",
  }));
  const token = await issuer.token(resource, { groups: ["Payments Team", "security"] });
  issuer.state.isDown = true;
  expect([await sees(token), await sees("shared")]).toEqual([503, ["open"]]);
  issuer.state.isDown = false;
  await vi.waitFor(async () => expect(await sees(token)).toEqual(["open", "team"]), 5000);
  const post = async (groups: string[]) =>
    (
      await client(url, await issuer.token(resource, { groups }))(
        "POST",
        "/v1/observations",
        entity(change("secret"), {}, RESTRICTED),
      )
    ).status;
  expect([await post([]), await post(["ops"])]).toEqual([403, 200]);

  const good = { iss: issuer.url, aud: resource, sub: "agent", exp: Math.floor(Date.now() / 1000) + 60 };
  const bad = [
    issuer.token("https://another.example/"),
    issuer.forge({ ...good, iss: "https://another.example" }),
    issuer.forge({ ...good, exp: good.exp - 600 }),
    issuer.forge({ ...good, exp: undefined }),
    issuer.forge({ ...good, nbf: good.exp + 600 }),
    issuer.forge({ ...good, sub: undefined }),
    issuer.forge(good, "RS256", (await generateKeyPair("RS256")).privateKey),
    issuer.forge(good, "HS256", Buffer.from(issuer.state.keys[0].n)),
    new UnsecuredJWT(good).encode(),
    "a.b.c",
  ];
  expect(await sees(await issuer.forge(good))).toEqual(["open"]);
  expect(await Promise.all(bad.map(async (one) => sees(await one)))).toEqual(bad.map(() => 401));

  await issuer.rotate();
  const fresh = await issuer.token(resource);
  await vi.waitFor(async () => expect(await sees(fresh)).toEqual(["open"]), 5000);
  expect(await sees(token)).toBe(401);
  expect(output.stdout + output.stderr).not.toMatch(/sensus_[\w-]{32}|eyJ|"shared"/);
});

test("an MCP client finds the issuer from a challenge, and signs in", async () => {
  const issuer = await startIssuer();
  const { resource, url } = await serveWith((audience) => ({ oidc: { issuer: issuer.url, audience: [audience] } }));
  const metadata = `${url}/.well-known/oauth-protected-resource/mcp`;
  expect((await fetch(resource, { method: "POST" })).headers.get("www-authenticate")).toBe(
    `Bearer realm="sensus", resource_metadata="${metadata}"`,
  );
  expect(await (await fetch(metadata)).json()).toMatchObject({ resource, authorization_servers: [issuer.url] });
  const mcp = new Client({ name: "test", version: "1" });
  await mcp.connect(
    new StreamableHTTPClientTransport(new URL(resource), {
      authProvider: new ClientCredentialsProvider({ ...CLIENT, expectedIssuer: issuer.url }),
    }),
  );
  expect(JSON.stringify(await mcp.callTool({ name: "query", arguments: ENTITIES }))).toMatch(/\\"open\\"/);
  await mcp.close();
});

test("a token's tenant must be allowed, and the pin outranks the list", async () => {
  const issuer = await startIssuer();
  const identity = (audience: string) => ({
    oidc: { issuer: issuer.url, audience },
    mapping: { tenant: { claim: "org", allowed: ["default", "second"] } },
  });
  for (const [variables, expected] of [
    [{}, [["open"], [], 403, 403]],
    [{ SENSUS_TENANT_ID: "default" }, [["open"], 403, 403, 403]],
  ] as const) {
    const { resource, sees } = await serveWith(identity, variables);
    const seen = [];
    for (const org of ["default", "second", "third", undefined])
      seen.push(await sees(await issuer.token(resource, { org })));
    expect(seen).toEqual(expected);
  }
});

test("anonymous callers only read, and a bad credential is not taken for none", async () => {
  const { url, sees } = await serveWith(() => ({
    anonymous: {},
    api_key: "shared",
    api_key_identity: { clearance: "restricted" },
    mapping: { roles: { default: "admin" } },
  }));
  const post = (path: string, headers: Record<string, string> = {}) =>
    fetch(url + path, { method: "POST", body: JSON.stringify(ENTITIES), headers });
  expect((await (await post("/v1/tools/query")).json()).items).toMatchObject([{ id: "open" }]);
  expect([
    (await post("/v1/erasures")).status,
    (await post("/v1/tools/query", { authorization: "Basic eA==" })).status,
    await sees("wrong"),
    await sees("shared"),
  ]).toEqual([403, 401, 401, ["open", "secret"]]);
});

test.for<[object, string[], string]>([
  [{}, [], "internal"],
  [{ groups: ["Payments Team", "constructor"] }, ["team:payments", "group:constructor"], "internal"],
  [{ groups: "contractors" }, ["group:contractors"], "public"],
  [{ groups: ["contractors", "security"] }, ["group:contractors", "group:security"], "confidential"],
  [{ groups: ["security"], clearance: "public" }, ["group:security"], "public"],
  [{ groups: ["contractors"], clearance: "cosmic" }, ["group:contractors"], "public"],
  [{ clearance: "restricted", realm: { roles: ["a"] } }, ["a"], "confidential"],
])("the claims %j give %j and %s", ([claims, principals, clearance]) => {
  const { mapping } = readIdentity(
    identityFile({ mapping: { ...MAPPING, principals: [...MAPPING.principals, { claim: "realm.roles" }] } }),
  );
  expect(callerFrom({ sub: "1", ...claims }, mapping, "default")).toEqual({
    name: "user:1",
    tenant: "default",
    roles: ["read"],
    reader: { principals: ["user:1", ...principals], clearance },
  });
});

test.for<[object | string, object, RegExp]>([
  [
    { mapping: { clearance: { default: "secret" } } },
    {},
    /mapping.clearance.default must be one of "public", "internal"/,
  ],
  [{ mapping: { clearance: { from_groups: { a: "Internal" } } } }, {}, /from_groups.a must be one of/],
  [{ anonymus: {} }, {}, /unknown key "anonymus" \(allowed: oidc/],
  [
    { oidc: { issuer: "https://id.example", audience: "a", algorithms: ["HS256"] } },
    {},
    /algorithms\[0\] must be one of "RS256"/,
  ],
  [{ oidc: { issuer: "https://id.example" } }, {}, /oidc.audience is required/],
  [{ oidc: { issuer: "http://id.example", audience: "a" } }, {}, /issuer must be https/],
  ['{"api_key": hunter2}', {}, /SENSUS_IDENTITY \S+: not valid JSON\n/],
  [{}, { SENSUS_CLEARANCE: "secret" }, /SENSUS_CLEARANCE must be one of "public"/],
  [
    {},
    { SENSUS_LOG_LEVEL: "loud", SENSUS_READ_RATE: "0" },
    /SENSUS_LOG_LEVEL must be one of "debug".*SENSUS_READ_RATE must be a whole number/,
  ],
])("%j with %j stops the start", async ([identity, variables, message]) => {
  const env = { ...variablesFor(await newSqlite()), PORT: "0", SENSUS_IDENTITY: identityFile(identity), ...variables };
  expect(await sensus(["serve"], { env })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test("a program brings its own scheme with resolve, and the pin still holds", async () => {
  const { runtime } = await World.open(newSqlite());
  const server = await startLibraryServer({
    runtime,
    port: 0,
    onlyTenant: "default",
    resolve: ({ headers }) => (headers["x-org"] ? operator(String(headers["x-org"])) : undefined),
  });
  onTestFinished(() => server.close());
  const statusAs = async (headers: object) =>
    (await client(`http://127.0.0.1:${server.port}`)("POST", "/v1/tools/observe", {}, headers)).status;
  expect([await statusAs({ "x-org": "default" }), await statusAs({ "x-org": "other" }), await statusAs({})]).toEqual([
    200, 403, 401,
  ]);
});

onBothDatabases((newDatabase) => {
  test("keys are made, listed, expire and are revoked on every server, and only their hashes are stored", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(change("secret"), {}, { access: { classification: "restricted", allow: ["team:a"] } }));
    const env = variablesFor(world.database);
    const create = async (...args: string[]) =>
      JSON.parse((await sensus(["keys", "create", ...args, "--json"], { env })).stdout);
    const reader = await create("reader", "--principals", "team:a,team:b", "--clearance", "restricted");
    const servers = await Promise.all([startServer({ env }), startServer({ env })]);
    onTestFinished(async () => void (await Promise.all(servers.map(({ stop }) => stop()))));
    const ask = ({ key }: any) =>
      Promise.all(
        servers.map(({ url }) =>
          client(url, key)("POST", "/v1/tools/query", ENTITIES).then(
            ({ body }) => body.error?.message ?? body.items?.length ?? 0,
          ),
        ),
      );
    const [elsewhere, brief] = [
      await create("elsewhere", "--tenant", "second", "--principals", "team:a", "--clearance", "restricted"),
      await create("brief", "--expires", "1s"),
    ];
    expect([await ask(reader), await ask(elsewhere)]).toEqual([
      [1, 1],
      [0, 0],
    ]);
    await vi.waitFor(async () => expect(String(await ask(brief))).toMatch(/expired.*expired/), 5000);
    await ask(reader);
    await world.runtime.revokeKey(operator(), reader.id);
    expect(String(await ask(reader))).toMatch(/revoked.*revoked/);
    expect((await sensus(["keys", "revoke", elsewhere.id], { env })).code).toBe(0);

    const { stdout } = await sensus(["keys", "list"], { env });
    expect(stdout).toMatch(/reader +revoked.*elsewhere +revoked +second.*brief +expired/s);
    const stored = JSON.stringify(
      await world.runtime.database.read((snapshot) =>
        snapshot.all({ texts: ["SELECT * FROM api_keys, audit"], parts: [] }),
      ),
    );
    expect(stdout + stored + servers[0]?.output.stdout).not.toMatch(/sensus_[\w-]{32}/);
    expect((await sensus(["keys", "create", "x", "--roles", "root"], { env })).stderr).toContain(
      'roles[0] must be one of "read"',
    );
  });
});
