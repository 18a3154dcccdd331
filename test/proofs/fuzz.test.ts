import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/index.js";
import { findTool } from "../../src/tools/index.js";
import { canonicalJson, digest } from "../../src/util/json.js";
import { on, vouching } from "../support/connectors.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  accessChanged,
  at,
  belongsTo,
  change,
  correction,
  entity,
  event,
  ownedBy,
  repository,
  rule,
  sample,
  state,
  team,
  times,
} from "../support/facts.js";
import { client, serve } from "../support/http.js";
import { PROGRAM, startServer, variablesFor } from "../support/program.js";
import { COLLEAGUE, repository as forgeRepository } from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { Jira } from "../support/stand-ins/jira.js";
import { World } from "../support/world.js";

const RUNS = Number(process.env.FUZZ_RUNS ?? 600);
const SEED = Number(process.env.FUZZ_SEED ?? 6);

const ODD = [
  ...[
    null,
    true,
    0,
    -1,
    0.5,
    2 ** 31,
    2 ** 53 - 1,
    -(2 ** 53),
    1e308,
    -1e308,
    5e-324,
    [],
    {},
    [[]],
    [null],
    JSON.parse('{"__proto__":{"a":1}}'),
    { toString: 1 },
  ],
  ...[
    "",
    " ",
    "\0",
    "\ud800",
    "😀".repeat(120),
    "x".repeat(511),
    "é".repeat(1023),
    "x".repeat(9000),
    "'; --",
    "%",
    "\\",
    "$1",
    "__proto__",
    "constructor",
    "*",
    "alias.x",
    "sensus.source",
    "..",
    "999999999d",
    "0s",
  ],
  ...[
    "0000-01-01T00:00:00Z",
    "1700-01-01T00:00:00Z",
    "9999-12-31T23:59:59-23:59",
    "2026-02-30T00:00:00Z",
    "attributes.",
    "sensus://observation/default/%",
    "sensus://derivation/samples?at=1e99_1_1_1",
  ],
];
const oddValue = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom<unknown>(...ODD, undefined) },
  { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }) },
);

function pathsIn(value: any): string[][] {
  return [
    [],
    ...(typeof value === "object" && value
      ? Object.keys(value).flatMap((key) => pathsIn(value[key]).map((path) => [key, ...path]))
      : []),
  ];
}

function replaced(value: any, [key, ...rest]: string[], odd: unknown): unknown {
  if (key === undefined) return odd;
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: replaced(value?.[key], rest, odd) });
}

/** Good inputs with a part or two swapped for something odd, which gets much further in than noise would. */
function mutants<Label>(seeds: [Label, unknown][]): [Label, any][] {
  const one = fc
    .constantFrom(...seeds)
    .chain(([label, good]) =>
      fc
        .array(fc.tuple(fc.constantFrom(...pathsIn(good)), oddValue), { minLength: 1, maxLength: 2 })
        .map((swaps): [Label, any] => [label, swaps.reduce((value, [path, odd]) => replaced(value, path, odd), good)]),
    );
  return fc.sample(one, { seed: SEED, numRuns: RUNS, unbiased: true });
}

const [pr, api] = [change("pr"), repository("api")];
const source = { system: "gitlab", instance: "acme" };
const window = { from: at(-9), to: at(99) };
const evidence = [
  { type: "source_record", ref: "r", version: "1", resolver: { capability: "c", arguments: { a: 1 } } },
];
const FACTS = [
  entity(
    pr,
    { name: "PR", lifecycle: "active", attributes: { key: "k", size: 1 } },
    { evidence, labels: { container: "api" }, access: { allow: ["role:agent"] }, source: { ...source, sequence: 1 } },
  ),
  belongsTo(pr, api),
  ownedBy(api, team("t")),
  state(pr, "status", "open"),
  event(pr, "software.review_requested", {
    details: { actor: { type: "person", id: "p" }, attributes: { result: "failure" } },
  }),
  sample(pr, 9, { dimensions: { os: "x" }, aggregation: "sum" }),
];
const CALLS: [string, any][] = [
  [
    "observe",
    {
      scope: team("t"),
      since: "90d",
      window,
      include: ["state", "changes", "signals", "activity"],
      expand: { direction: "both", relations: ["software.belongs_to"], max_depth: 2, max_nodes: 9 },
    },
  ],
  ["observe", {}],
  [
    "inspect",
    {
      entity: "PR",
      include: ["state", "relations", "metrics", "evidence"],
      at: at(9),
      known_at: "1s",
      max_tokens: 300,
    },
  ],
  ["inspect", { entity: api }],
  ["inspect", { ref: { kind: "signal", id: "sig_1" } }],
  ["timeline", { subject: pr, window, types: ["status"] }],
  [
    "query",
    {
      resource: "entity",
      type: "software.change",
      where: [
        { field: "attributes.size", op: "gte", value: 1 },
        { field: "name", op: "in", value: ["PR"] },
      ],
      order_by: { field: "updated_at", direction: "desc" },
      text: "p",
      scope: "t",
    },
  ],
  ["query", { resource: "entity" }],
  ["query", { resource: "entity", where: [{ field: "updated_at", op: "gt", value: { toString: 1 } }] }],
  [
    "query",
    {
      resource: "signal",
      where: [{ field: "severity", op: "gt", value: "info" }],
      order_by: { field: "title", direction: "asc" },
    },
  ],
  ["query", { resource: "vocabulary", text: "s" }],
  [
    "compare",
    {
      metric: "wait",
      scope: "t",
      current: window,
      baseline: "9d",
      aggregation: "p90",
      group_by: ["os"],
      filters: { os: "x" },
    },
  ],
  ["get_evidence", { evidence: evidence[0], format: "text" }],
  ["get_evidence", { evidence: `sensus://observation/default/${FACTS[0]?.observation_id}`, format: "text" }],
];

async function filled(database: any, settings?: object) {
  const world = await World.open(database);
  await world.putRule(above(7));
  await world.send(FACTS);
  const faults: unknown[] = [];
  const log = { error: (fault: unknown) => faults.push(fault), info() {}, isLevelEnabled: () => false };
  const { request } = await serve(world, settings, { log });
  const statuses = new Set<number>();
  async function attempt(method: string, path: string, body: unknown, headers?: object) {
    statuses.add((await request(method, path, body === undefined ? "" : JSON.stringify(body), headers)).status);
    expect(faults.splice(0), `${path} ${JSON.stringify(body)?.slice(0, 2000)}`).toEqual([]);
  }
  /** Some of it must have been taken, and what was taken must do no harm later. */
  async function finish() {
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
    world.wait(40 * 86_400);
    await world.runtime.settle("default");
    for (const [name, args] of CALLS) await attempt("POST", `/v1/tools/${name}`, args);
    await world.rebuild();
  }
  return { world, attempt, finish };
}

onBothDatabases((newDatabase) => {
  test("no body gives a 500", { timeout: RUNS * 200 }, async () => {
    const { world, attempt, finish } = await filled(newDatabase());
    const rules = [
      above(7, {
        applies_to: {
          metric: "wait",
          dimensions: { os: "x" },
          subject_types: ["software.change"],
          roll_up_to: "organization.team",
        },
        title: "t",
        reader: { principals: ["a"] },
      }),
      rule({ kind: "relative_change", direction: "increase", threshold_percent: 1, for_samples: 1 }),
      rule({ kind: "state_duration", field: "status", in: ["open"], for: "1h", clock: "working" }, { applies_to: {} }),
      rule(
        {
          kind: "event_count",
          event: "software.review_requested",
          where: { result: "failure" },
          at_least: 1,
          within: "99d",
        },
        { applies_to: {} },
      ),
    ];
    const settings = {
      precedence: [{ field: "name", sources: ["a"] }],
      calendar: { time_zone: "Asia/Tokyo", days: ["mon"], hours: "09:00-10:00", holidays: ["2026-05-04"] },
      sources: [{ ...source, expect_every: "1h" }],
      measures: [{ metric: "m", in_state: { field: "status", in: ["open"] } }],
    };
    const bodies = mutants<string>([
      ...[
        ...FACTS,
        correction(FACTS[3], { details: { replacement_observation_id: "x" } }),
        accessChanged(api, { deny: ["x"] }),
      ].map((fact): [string, unknown] => ["POST /v1/observations", fact]),
      ["POST /v1/observations/batch", { observations: [entity(pr)] }],
      ...rules.map((one): [string, unknown] => ["POST /v1/signal-rules", { tenant_id: "default", rule: one }]),
      ["PUT /v1/settings", settings],
      [
        "POST /v1/syncs",
        {
          tenant_id: "default",
          sync_id: "s",
          mode: "snapshot",
          source,
          authoritative_deletion: true,
          started_at: at(0),
          scope: { types: ["a"], id_prefix: "p" },
        },
      ],
      ["POST /v1/syncs/s/complete", { record_count: 0, completed_at: at(0), cursor: "c" }],
      [`POST /v1/signals/${(await world.signals())[0].signal_id}/ack`, { note: "n", until: "1d" }],
      ["POST /v1/heartbeats", { source, expect_every: "1h", error: "e" }],
      ["POST /v1/checkpoints", { source, checkpoints: [{ key: "k", value: { a: 1 } }] }],
      ["POST /v1/checkpoints/read", { source, prefix: "k", after: "k" }],
      ["POST /v1/erasures", { subject: change("gone") }],
    ]);
    for (const [index, [route, body]] of bodies.entries()) {
      const fresh =
        typeof body?.observation_id === "string" && body.observation_id.startsWith("fact-")
          ? { ...body, observation_id: `fuzz-${index}` }
          : body;
      await attempt(...(route.split(" ") as [string, string]), fresh);
    }
    for (const id of ODD.filter(
      (odd) => typeof odd === "string" && odd.isWellFormed() && odd.length < 1000 && odd !== "..",
    )) {
      for (const route of [
        "GET /v1/observations/#",
        "GET /v1/syncs/#",
        "DELETE /v1/syncs/#",
        "DELETE /v1/signal-rules/#",
        "POST /v1/signals/#/ack",
        "POST /v1/tools/#",
        "POST /hooks/#",
      ])
        await attempt(...(route.replace("#", encodeURIComponent(id)).split(" ") as [string, string]), undefined);
    }
    await world.send(event({ type: "alias.x", id: "a" }, "software.review_requested"));
    await finish();
  });

  test("no tool's arguments give a 500, and no cursor, even with the right check", {
    timeout: RUNS * 200,
  }, async () => {
    const { attempt, finish } = await filled(newDatabase());
    for (const [name, args] of mutants(CALLS.map(([tool, own]) => [tool, { limit: 1, ...own }])))
      await attempt("POST", `/v1/tools/${name}`, args);
    const lists = [
      "at",
      "items",
      "signals",
      "resolved",
      "state",
      "changes",
      "activity",
      "relations",
      "results",
      "text",
      "graph.nodes",
      "graph.edges",
      "metric_changes",
      "entity.attributes",
      "history",
      "__proto__",
    ];
    const part = fc.constantFrom(
      "",
      "=1",
      "=0.5",
      "=-1e300",
      "=1e999",
      "=9007199254740991",
      "=x",
      "%00",
      "%ED%A0%80",
      "%",
      "a",
      "incoming",
      "outgoing",
      at(0),
      "é".repeat(2000),
    );
    const forged = fc.tuple(
      fc.constantFrom(...CALLS),
      fc.array(fc.tuple(fc.constantFrom(...lists), fc.array(part, { maxLength: 5 })), { minLength: 1, maxLength: 8 }),
    );
    for (const [[name, args], parts] of fc.sample(forged, { seed: SEED, numRuns: RUNS, unbiased: true })) {
      const { limit, cursor, max_tokens, ...question } = findTool(name).prepare(args).args;
      const body = parts.map((one) => one.flat().join(",")).join("+");
      await attempt("POST", `/v1/tools/${name}`, {
        ...args,
        cursor: `${digest(name + canonicalJson(question) + body, 5)}+${body}`,
      });
    }
    await finish();
  });

  test.for(["gitlab", "github", "jira"])("no %s hook gives a 500", { timeout: RUNS * 200 }, async (type) => {
    const { attempt, finish } = await filled(newDatabase(), { type });
    const createdAt = on("mon 09:00");
    const log = (["comment", "draft", "approve", "merge"] as const).map((action, n) => ({
      action,
      at: createdAt + n * 1e6,
      by: COLLEAGUE,
    }));
    const run = [{ id: 1, at: createdAt, ok: false }];
    const repo = forgeRepository(1, "acme/api", { pipelines: run, deployments: run });
    const forge = new (type === "gitlab" ? GitLab : GitHub)([]);
    const deliveries =
      type === "jira"
        ? new Jira([], []).hooks({
            id: 1,
            key: "ENG-1",
            createdAt,
            log: [{ at: createdAt + 1e6, status: "Fertig", assignee: "A", key: "OPS-1" }],
          })
        : [
            ...forge.hooks(repo, { number: 1, createdAt, title: "ENG-1", log }),
            ...forge.runHooks(repo),
            forge.issueHook(repo, { number: 2, createdAt, assignee: COLLEAGUE }),
          ];
    for (const [headers, body] of mutants(
      deliveries.map((one) => [one.headers, JSON.parse(JSON.stringify(one.body))]),
    ).slice(0, RUNS / 2))
      await attempt("POST", "/hooks/acme", body, { ...headers, ...vouching(JSON.stringify(body) ?? "") });
    for (const odd of [{ timestamp: 2 ** 53 - 1 }, { webhookEvent: { toString: 1 }, event_name: { toString: 1 } }]) {
      const body = { ...deliveries[0]?.body, ...odd };
      await attempt("POST", "/hooks/acme", body, vouching(JSON.stringify(body)));
    }
    await finish();
  });
});

test("input past each limit is refused, by a server with a 512 MB heap that lives on", async () => {
  const server = await startServer({ env: { ...variablesFor(await newSqlite()), SENSUS_API_KEY: "key" } }, [
    "--max-old-space-size=512",
    PROGRAM,
    "serve",
  ]);
  onTestFinished(async () => void (await server.stop()));
  const request = client(server.url);
  const many = (item: string, count = Math.floor(9e6 / (item.length + 1))) =>
    `[${`${item},`.repeat(count - 1)}${item}]`;
  const holding = (body: object, json: string) => JSON.stringify(body).replace('"HERE"', json);
  const keys = (count: number) => Object.fromEntries(times(count + 1, (n) => [`k${n}`, "v"]));
  const facts = [
    holding(entity(pr, {}, { evidence: "HERE" }), many("{}")),
    holding(entity(pr, {}, { evidence: "HERE" }), many("{}", LIMITS.jsonValues - 99)),
    holding(entity(pr, {}, { access: { allow: "HERE" } }), many('""', LIMITS.jsonValues - 99)),
    holding(entity(pr, { attributes: { deep: "HERE" } }), "[".repeat(4e6) + "]".repeat(4e6)),
    entity(pr, { name: "x".repeat(LIMITS.observationBytes) }),
    entity(change("x".repeat(LIMITS.idBytes + 1))),
    entity({ type: `${"a.".repeat(4e6)}!`, id: "x" }),
    entity(pr, {}, { occurred_at: `2026-05-04T09:00:00.${"0".repeat(9e6)}!` }),
    entity(pr, { attributes: keys(LIMITS.attributeKeys) }),
    entity(pr, {}, { labels: keys(LIMITS.labelKeys) }),
    entity(pr, {}, { evidence: times(LIMITS.evidenceRefs + 1, () => evidence[0]) }),
    entity(pr, {}, { access: { deny: Object.keys(keys(LIMITS.principals)) } }),
    sample(pr, 1, { dimensions: keys(LIMITS.dimensionKeys) }),
  ];
  const others: [string, unknown][] = [
    ["POST /v1/observations/batch", `{"observations":${many("{}")}}`],
    [
      "POST /v1/observations/batch",
      JSON.stringify({ observations: times(1000, () => entity(pr, {}, { evidence: times(3000, () => ({})) })) }),
    ],
    ["PUT /v1/settings", `{"measures":${many("{}")}}`],
    ["PUT /v1/settings", { calendar: { holidays: times(150_000, () => "x") } }],
    [
      "POST /v1/signal-rules",
      {
        tenant_id: "default",
        rule: rule({ kind: "threshold", operator: "gt", value: 1, for_samples: LIMITS.forSamples + 1 }),
      },
    ],
    ["POST /v1/checkpoints", { source, checkpoints: times(LIMITS.checkpoints + 1, () => ({ key: "k", value: 1 })) }],
    ["POST /v1/tools/query", `{"resource":"entity","where":${many("{}", 300_000)}}`],
    ["POST /v1/tools/query", { resource: "entity", where: many("{}", 190_000) }],
    ["POST /v1/tools/observe", { cursor: "x".repeat(LIMITS.cursorBytes + 1) }],
    ["POST /v1/tools/observe", { expand: { max_nodes: LIMITS.expandNodes + 1 } }],
  ];
  for (const [route, body] of [...facts.map((fact): [string, unknown] => ["POST /v1/observations", fact]), ...others]) {
    const reply = await request(...(route.split(" ") as [string, string]), body);
    expect(`${route} ${reply.body.accepted === 0 ? 422 : reply.status}`).toMatch(/ (400|413|422)$/);
    expect(JSON.stringify(reply.body).length).toBeLessThan(500_000);
  }
  for (const [path, limit] of [
    ["/v1/observations", LIMITS.bodyBytes],
    ["/v1/tools/query", LIMITS.argumentBytes],
    ["/mcp", LIMITS.argumentBytes],
  ] as const)
    expect((await request("POST", path, "", { "content-length": limit + 1 })).status).toBe(413);
  expect((await request("POST", "/v1/observations", entity(pr))).status).toBe(200);
});
