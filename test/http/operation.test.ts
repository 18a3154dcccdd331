import { writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { raw } from "../../src/db/sql.js";
import { LIMITS, operator, Runtime } from "../../src/index.js";
import { started } from "../support/connectors.js";
import { newPostgres, newSqlite, onBothDatabases, postgresUrl, scratchDirectory } from "../support/databases.js";
import { above, change, entity, rule, sample, state, times } from "../support/facts.js";
import { client, serve } from "../support/http.js";
import { sensus, startServer, variablesFor } from "../support/program.js";
import { repository } from "../support/stand-ins/forge.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { TOKEN } from "../support/stand-ins/server.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");
const refusal = ({ status, headers, body }: any) => [
  status,
  body.error?.code,
  body.error?.retryable,
  headers["retry-after"],
];
const jsonLines = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

async function running(env: object) {
  const server = await startServer({ env: { SENSUS_API_KEY: "key", ...env } });
  onTestFinished(async () => void (await server.stop()));
  return { ...server, request: client(server.url) };
}

/** Keeps a tenant's writer busy until the function that it gives is called. */
function holdWriter({ runtime }: World) {
  return new Promise<() => void>(
    (held) => void runtime.store.write("default", () => new Promise<void>((release) => held(release))),
  );
}

test("a caller past its rate gets 429, and no other does", async () => {
  const { url, request } = await serve(await World.open(newSqlite()), {}, { rates: { read: 2, write: 1000 } });
  const replies = await Promise.all(times(9, () => request("GET", "/v1/settings")));
  expect(replies.map(refusal)).toContainEqual([429, "RATE_LIMITED", true, "1"]);
  expect([
    (await request("POST", "/v1/observations", entity(pr))).status,
    (await client(url, "other-tenant")("GET", "/v1/settings")).status,
  ]).toEqual([200, 200]);
  await vi.waitFor(async () => expect((await request("GET", "/v1/settings")).status).toBe(200), {
    timeout: 5000,
    interval: 600,
  });
});

onBothDatabases((newDatabase) => {
  test("a tenant's flood is refused at the queue's bound, shuts out no other, and loses nothing that was taken", async () => {
    const world = await World.open(newDatabase());
    const { url, request } = await serve(world);
    const release = await holdWriter(world);
    const padded = (n: number) => JSON.stringify(entity(change(`c${n}`))).padEnd(LIMITS.waitingBytes / 4);
    const flood = times(6, (n) => request("POST", "/v1/observations", padded(n)));
    expect(refusal(await Promise.race(flood))).toEqual([429, "RATE_LIMITED", true, "1"]);
    const neighbour = client(url, "other-tenant")("POST", "/v1/observations", entity(pr, {}, { tenant_id: "other" }));
    // SQLite has one writer for all tenants, which take turns.
    if ("url" in world.database) expect((await neighbour).status).toBe(200);
    expect((await request("POST", "/v1/tools/observe")).status).toBe(200);
    release();
    const taken = (await Promise.all(flood)).filter(({ status }) => status === 200);
    expect([(await neighbour).status, (await world.ids()).length, taken.length >= 4]).toEqual([
      200,
      taken.length,
      true,
    ]);
  });

  test("tenants take turns at writing", async () => {
    const { runtime } = await World.open(newDatabase());
    const order: string[] = [];
    const send = (tenant_id: string, count: number) =>
      runtime
        .ingest(
          operator(tenant_id),
          times(count, () => entity(pr, {}, { tenant_id })),
        )
        .then(() => order.push(tenant_id));
    await Promise.all([...times(20, () => send("flood", 1000)), send("calm", 1)]);
    expect(order.indexOf("calm")).toBeLessThan(10);
  });

  test("a read past its time limit is 503, and a tenant's slow reads leave connections for another's", async () => {
    const runtime = await Runtime.open({ database: await newDatabase(), readTimeoutMs: 1000 });
    onTestFinished(() => runtime.close());
    const { read } = runtime.store;
    let release = () => {};
    const held = new Promise<void>((done) => {
      release = done;
    });
    runtime.store.read = (name, reader, work, limitMs) =>
      read.call(
        runtime.store,
        name,
        reader,
        async (view) => (name === "default" ? held.then(() => work(view)) : work(view)),
        limitMs,
      ) as any;
    const slow = Promise.all(times(30, () => runtime.callTool(AGENT, "observe").catch((error) => error)));
    expect((await runtime.callTool(operator("other"), "observe")).signals).toEqual([]);
    await sleep(1100);
    release();
    expect(new Set((await slow).map(({ status, message }) => `${status} ${message.slice(0, 22)}`))).toEqual(
      new Set(["503 The read took too long"]),
    );
    expect((await runtime.callTool(AGENT, "observe")).signals).toEqual([]);
  });

  test("shutting down finishes the requests that had begun", async () => {
    const database = await newDatabase();
    const { url, stop, request } = await running(variablesFor(database));
    const body = JSON.stringify({ observations: times(1000, (n) => entity(change(`c${n}`))) });
    const slow = httpRequest(`${url}/v1/observations/batch`, {
      method: "POST",
      headers: { authorization: "Bearer key", "content-type": "application/json", "content-length": body.length },
    });
    const status = new Promise((resolve) => slow.on("response", (reply) => resolve(reply.resume().statusCode)));
    slow.write(body.slice(0, 100));
    await request("GET", "/ready");
    const stopped = stop();
    await vi.waitFor(() => expect(fetch(`${url}/health`)).rejects.toThrow(), 5000);
    slow.end(body.slice(100));
    expect([await status, (await stopped).code, (await (await World.open(database)).ids()).length]).toEqual([
      200, 0, 1000,
    ]);
  });

  test("two servers share rules and settings, and fire each tenant's timer once", async () => {
    const world = await World.open(newDatabase());
    const servers = await Promise.all(times(2, () => running(variablesFor(world.database))));
    const [first, second] = await Promise.all(
      servers.map(async ({ url }) =>
        client(
          url,
          (await world.runtime.createKey(operator("other"), { name: "test", roles: ["read", "write", "admin"] }))
            .secret,
        ),
      ),
    );
    const stuck = rule({ kind: "state_duration", field: "status", in: ["stuck"], for: "2s" }, { applies_to: {} });
    const signals = async () => (await second?.("POST", "/v1/tools/query", { resource: "signal" }))?.body.items ?? [];
    await signals();
    await first?.("POST", "/v1/signal-rules", { tenant_id: "other", rule: stuck });
    await second?.(
      "POST",
      "/v1/observations",
      state(pr, "status", "stuck", { tenant_id: "other", occurred_at: new Date().toISOString() }),
    );
    await vi.waitFor(async () => expect(await signals()).toHaveLength(1), 10_000);
    await sleep(1200);
    expect(
      (await first?.("POST", "/v1/tools/inspect", { signal_id: (await signals())[0].signal_id }))?.body.history,
    ).toHaveLength(1);
    await first?.("PUT", "/v1/settings", { default_access: { classification: "restricted" } });
    expect(await signals()).toEqual([]);
  });

  test("logs, metrics and the audit trail say who did what, and hold no secret and no fact", async () => {
    const env = { ...variablesFor(await newDatabase()), SENSUS_LOG_LEVEL: "debug", SENSUS_API_KEY: "hunter2" };
    const { url, stop } = await running(env);
    const request = client(url, "hunter2");
    const secret = change("fact-content");
    await request(
      "POST",
      "/v1/observations",
      entity(secret, { name: "fact-content" }, { observation_id: "fact-content" }),
    );
    await request("GET", "/v1/observations/fact-content?key=hunter2");
    await request("GET", "/fact-content");
    const { body, headers } = await request("POST", "/v1/tools/inspect", { entity: "no fact-content" });
    await request("POST", "/v1/signal-rules", { tenant_id: "default", rule: above(7) });
    await request("DELETE", "/v1/signal-rules/long-wait");
    await request("PUT", "/v1/settings", {});
    await request("POST", "/v1/erasures", { subject: secret });
    const metrics = await (await fetch(`${url}/metrics`, { headers: { authorization: "Bearer hunter2" } })).text();
    expect(metrics).toMatch(/sensus_observations_total\{status="accepted"\} 1\n/);
    expect(metrics).toContain('sensus_tool_call_duration_seconds_count{tool="inspect",outcome="NOT_FOUND"} 1');

    const { stderr } = await stop();
    const lines = jsonLines(stderr);
    expect(lines.find(({ request_id }) => request_id === body.error.request_id)).toMatchObject({
      request_id: headers["x-request-id"],
      route: "/v1/tools/:id",
      status: 404,
      code: "NOT_FOUND",
      caller: "SENSUS_API_KEY",
    });
    for (const command of [["keys", "create", "one"], ["rebuild"], ["export"]]) await sensus(command, { env });
    const audit = (await sensus(["audit"], { env })).stdout;
    const actions = ["rule.put", "rule.delete", "settings.put", "erase"];
    expect([lines.flatMap(({ action }) => action ?? []), jsonLines(audit).map(({ action }) => action)]).toEqual([
      actions,
      [...actions, "key.create", "rebuild", "export"],
    ]);
    expect(stderr + metrics + audit).not.toMatch(/hunter2|fact-content/);
  });
});

test.skipIf(!postgresUrl)("PostgreSQL stops a single statement at the time limit", async () => {
  const { database } = (await World.open(newPostgres())).runtime;
  await expect(database.read((snapshot) => snapshot.all(raw("SELECT pg_sleep(30)")), 50)).rejects.toThrow(
    "took too long",
  );
});

test("the OpenAPI document has each tool, and its schemas agree with the server", async () => {
  const { request } = await serve(await World.open(newSqlite()));
  const { paths } = (await request("GET", "/openapi.json")).body;
  expect(Object.keys(paths)).toEqual(
    expect.arrayContaining(["/v1/tools/get_evidence", "/v1/syncs/{id}/complete", "/v1/observations/{id}"]),
  );
  for (const [path, body] of [
    ["/v1/observations", sample(pr, 1)],
    ["/v1/observations", sample(pr, "one" as any)],
    ["/v1/observations", entity(pr, {}, { access: { alow: [] } })],
    ["/v1/signal-rules", { tenant_id: "default", rule: above(7) }],
    ["/v1/signal-rules", { tenant_id: "default", rule: above(7, { severity: "dire" }) }],
    ["/v1/tools/query", { resource: "entity", limit: 201 }],
  ] as const) {
    const schema = z.fromJSONSchema(paths[path].post.requestBody.content["application/json"].schema);
    expect(schema.safeParse(body).success).toBe((await request("POST", path, body)).status === 200);
  }
});

test("doctor passes a sound set-up, and names each fault with its mend", async () => {
  const [world, source, cwd] = [
    await World.open(newSqlite()),
    await started(new GitLab([repository(1, "acme/api")])),
    scratchDirectory(),
  ];
  const config = `connections:\n  acme: { type: gitlab, url: "${source.url}", token_env: TOKEN }\n`;
  const examine = async (yaml: string, variables: object) => {
    writeFileSync(join(cwd, "sensus.yaml"), yaml);
    const { code, stdout } = await sensus(["doctor"], { cwd, env: { ...variablesFor(world.database), ...variables } });
    return `${stdout}exit ${code}`;
  };
  expect(await examine(config, { TOKEN })).toMatch(/^(ok .*\n){4}exit 0$/);
  writeFileSync(join(cwd, "identity.json"), JSON.stringify({ oidc: { issuer: source.url, audience: "sensus" } }));
  await world.runtime.heartbeat(AGENT, {
    source: { system: "jira", instance: "acme" },
    expect_every: "1h",
    error: "down",
  });
  const report = await examine(`${config}settings: { calendar: {} }\n`, {
    TOKEN: "wrong",
    SENSUS_IDENTITY: "identity.json",
    SENSUS_CLEARENCE: "x",
  });
  for (const line of [
    /SENSUS_CLEARENCE means nothing/,
    /fault +identity: .*401. Check oidc.issuer/,
    /fault +source acme: The token was refused.*TOKEN/,
    /Run sensus apply/,
    /fault +sources: .*down/,
    /exit 1$/,
  ])
    expect(report).toMatch(line);
  expect(await examine("connections: []", { SENSUS_DB_PATH: "sensus.yaml" })).toMatch(
    /fault +config: .*connections must be.*fault +database: .*not a database.*SENSUS_DB_PATH/s,
  );
});
