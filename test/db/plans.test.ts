import { expect, test } from "vitest";
import type { Snapshot } from "../../src/db/driver.js";
import { raw, type Sql, sql } from "../../src/db/sql.js";
import { onBothDatabases } from "../support/databases.js";
import {
  above,
  belongsTo,
  change,
  entity,
  event,
  ownedBy,
  RESTRICTED,
  repository,
  sample,
  state,
  team,
  times,
} from "../support/facts.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const SUBJECTS = 1500;

function aboutChange(n: number) {
  const about = change(`c${n}`);
  const cited = { evidence: [{ type: "query", ref: `ref${n}` }] };
  return [
    entity(about, { name: `Change ${n}`, attributes: { n } }),
    belongsTo(about, repository(`r${n % 100}`)),
    state(about, "s", "open"),
    event(about, "e", cited),
    sample(about, 9),
  ];
}

const CALLS: [string, object][] = [
  ["observe", { scope: "t" }],
  ["observe", { scope: "t", since: "1h", include: ["signals", "state", "changes"], expand: { max_depth: 2 } }],
  ["inspect", { entity: "Change 7" }],
  ["timeline", { subject: change("c7") }],
  ["query", { resource: "entity", limit: 5, where: [{ field: "attributes.n", op: "gte", value: SUBJECTS - 10 }] }],
  ["query", { resource: "entity", limit: 5, order_by: { field: "attributes.n", direction: "desc" } }],
  ["query", { resource: "entity", limit: 5 }],
  [
    "query",
    { resource: "entity", scope: "t", where: [{ field: "s", op: "eq", value: "open" }], group_by: ["repository"] },
  ],
  ["query", { resource: "entity", where: [{ field: "s", op: "neq", value: "open" }], count: true }],
  ["query", { resource: "entity", where: [{ field: "team", op: "eq", value: "t" }], fields: ["author", "turn", "n"] }],
  ["query", { resource: "entity", where: [{ field: "turn", op: "exists" }], order_by: { field: "turn_since" } }],
  ["query", { resource: "vocabulary" }],
  ["compare", { metric: "wait", scope: team("t"), current: "90d", baseline: "99d..90d" }],
  ["get_evidence", { evidence: "ref7" }],
  [
    "compare",
    { event: "e", scope: team("t"), current: "90d", group_by: ["actor", "repository", "kind"], bucket: "1w" },
  ],
  ["compare", { event: "e", current: "7d" }],
  ["timeline", { scope: team("t"), window: "90d" }],
  ["timeline", { scope: team("t"), window: "90d", brief: true }],
  ["timeline", { actor: { type: "person", id: "ana" } }],
  ["observe", { scope: "t", include: ["digest"], window: "90d" }],
];

const ROWS_READ = raw(`
  SELECT coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0)::bigint AS rows FROM pg_class
  WHERE relnamespace = current_schema()::regnamespace`);

/** PostgreSQL counts the rows that a statement reads. SQLite only shows its plan, in which a scan counts as all. */
async function rowsRead(snapshot: Snapshot, query: Sql, isPostgres: boolean) {
  if (!isPostgres) {
    const plan = await snapshot.all<{ detail: string }>(sql`EXPLAIN QUERY PLAN ${query}`);
    const isScan = /^SEARCH [cghklmu] .*\(tenant=\?( AND generation=\?)?\)|^SEARCH k .*by_value|^SCAN [cghklmsu]\b/;
    return plan.some(({ detail }) => isScan.test(detail)) ? SUBJECTS : 0;
  }
  const count = async () => (await snapshot.all<{ rows: number }>(ROWS_READ))[0]?.rows as number;
  const before = await count();
  await snapshot.all(query);
  return (await count()) - before;
}

onBothDatabases((newDatabase) => {
  test("no statement of a small call or write reads a whole table, even before there are statistics", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(
      ownedBy(repository("r7"), team("t")),
      times(SUBJECTS, aboutChange),
      entity(change("hidden"), {}, RESTRICTED),
    );

    const queries: Sql[] = [];
    const { database } = world.runtime;
    const { read } = database;
    for (const method of ["read", "write"] as const) {
      const original: any = database[method];
      database[method] = (work: any) =>
        original((session: any) => {
          const all = session.all.bind(session);
          return work(Object.assign(session, { all: (query: Sql) => queries.push(query) && all(query) }));
        });
    }
    await world.send(aboutChange(7), entity(change("c8"), { lifecycle: "deleted" }));
    // A reader from whom nothing is hidden gets other statements.
    for (const caller of [AGENT, CLEARED]) for (const [tool, args] of CALLS) await world.call(tool, args, caller);

    const heavy: string[] = [];
    for (const query of queries.filter(({ texts }) => !texts.join().includes("FROM tenants"))) {
      const rows = await read((snapshot) => rowsRead(snapshot, query, "url" in world.database));
      if (rows >= SUBJECTS / 2) heavy.push(`${rows}: ${query.texts.join("…")}`);
    }
    expect(queries.length).toBeGreaterThan(80);
    expect(heavy).toEqual([]);
  });
});
