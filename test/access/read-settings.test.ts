import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  accessChanged,
  at,
  belongsTo,
  change,
  correction,
  entity,
  JIRA,
  RESTRICTED,
  repository,
  sample,
  state,
} from "../support/facts.js";
import { serve } from "../support/http.js";
import { AGENT, CLEARED, holding, World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];
const IN_API = { labels: { container: "api" } };
const YEAR = 365 * 24 * 60;

onBothDatabases((newDatabase) => {
  test("precedence picks between sources when reading, in query and for rules", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(
      entity(pr, { attributes: { tier: 1 }, lifecycle: "deleted" }, JIRA),
      entity(pr, { attributes: { tier: 2 }, lifecycle: "active" }, { minute: 5 }),
      sample(pr, 9),
    );
    await world.runtime.putSettings(AGENT, {
      precedence: [
        { field: "attributes.*", sources: ["backstage", "jira/acme"] },
        { field: "*", sources: ["gitlab"] },
      ],
    });
    expect(await world.ids({ where: [{ field: "attributes.tier", op: "eq", value: 1 }] })).toEqual(["pr"]);
    expect((await world.call("inspect", { entity: pr })).conflicts[0]).toMatchObject({
      field: "attributes.tier",
      claims: [{ ...JIRA, value: 1, occurred_at: at(0) }, { value: 2 }],
    });
    expect(await world.signals()).toMatchObject([{ status: "open" }]);
    await world.runtime.putSettings(AGENT, { precedence: [{ field: "lifecycle", sources: ["jira"] }] });
    expect(await world.signals()).toMatchObject([{ status: "resolved" }]);
  });

  test("default_access applies to what is stored already, also through another runtime", async () => {
    const database = await newDatabase();
    const [world, other] = [await World.open(database), await World.open(database)];
    await world.send(
      entity(change("bare")),
      entity(change("listed"), {}, { access: { allow: ["role:agent"] } }),
      entity(change("marked"), {}, { access: { classification: "internal" } }),
    );
    expect(await other.ids()).toHaveLength(3);
    await world.runtime.putSettings(AGENT, { default_access: { classification: "confidential" } });
    expect(await other.ids()).toEqual(["marked"]);
  });

  test("a repository that turns private after a year takes its facts, samples and Signals with it", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const old = { minute: -YEAR };
    const cited = { ...old, ...IN_API, evidence: [{ type: "query", ref: "mr/1" }] };
    await world.send(
      entity(api, { name: "API" }, old),
      sample(api, 9, old),
      belongsTo(pr, api, cited),
      sample(pr, 9, cited),
    );
    const [{ received_at }] = await world.send(entity(repository("other")), state(api, "tier", 1, JIRA));
    await world.sendInTurn(
      accessChanged(api, { allow: ["insider"] }),
      entity(api, { name: "Later" }, { minute: 5, access: { classification: "public" } }),
    );
    for (const when of ["live", "rebuilt"]) {
      expect(await world.call("observe", { scope: api, expand: {} }), when).toMatchObject({
        quiet: true,
        state: [{ field: "tier" }],
        graph: { nodes: [api], edges: [] },
        meta: { watermark: received_at },
      });
      expect([
        await world.ids({ text: "a" }),
        await world.signals(),
        await world.items("timeline", { subject: api, types: ["sensus.access_changed"] }),
      ]).toEqual([[], [], []]);
      expect(
        (await world.call("compare", { metric: "wait", current: "999d", baseline: "9999d..999d" })).results,
      ).toEqual([]);
      expect((await world.attempt("get_evidence", { evidence: "mr/1" })).error.code).toBe("NOT_FOUND");
      expect((await world.attempt("inspect", { entity: api, at: at(-YEAR) })).error.code).toBe("NOT_FOUND");
      expect(await world.signals(holding("insider"))).toHaveLength(2);
      await world.rebuild();
    }
    expect(await world.ids()).toEqual(["api", "other"]);
  });

  test("the latest gate by occurred_at holds, null lifts it, and it never opens what was closed", async () => {
    const world = await World.open(newDatabase());
    await world.send(entity(pr, {}, IN_API), entity(change("secret"), {}, { ...IN_API, ...RESTRICTED }));
    const lift = accessChanged(api, null, { minute: 2 });
    const seen = [];
    for (const fact of [
      accessChanged(api, RESTRICTED.access, { minute: 1 }),
      accessChanged(api, null),
      lift,
      correction(lift),
      accessChanged(api, { classification: "public" }, { minute: 3 }),
    ]) {
      await world.send(fact);
      seen.push((await world.ids()).join());
    }
    expect(seen).toEqual(["", "", "pr", "", "pr"]);
    expect((await world.offer([accessChanged(api, { alow: [] })]))[0].error.message).toContain(
      "data.attributes.access has the unknown key",
    );
  });

  test("inspect shows an entity as it was, and as it was believed to be", async () => {
    const world = await World.open(newDatabase());
    const wrong = state(pr, "status", "wrong", { minute: 10 });
    const [{ received_at: knownEarly }] = await world.send(
      [
        entity(pr, { name: "First" }),
        state(pr, "status", "draft"),
        wrong,
        sample(pr, 1),
        sample(pr, 2, { minute: 10 }),
        belongsTo(pr, api),
        entity(api),
      ],
      [
        entity(pr, { name: "Second" }, { minute: 20 }),
        sample(pr, 3, { minute: 20 }),
        belongsTo(pr, api, { minute: 20, status: "inactive" }),
      ],
      entity(pr, { name: "Secret" }, { minute: 12, ...RESTRICTED }),
    );
    await world.send(correction(wrong), state(pr, "status", "open", { minute: 5 }));
    const then = async (args: object, caller = AGENT) => {
      const answer = await world.call("inspect", { entity: "Second", ...args }, caller);
      return [
        answer.entity.name,
        answer.state[0].value,
        answer.metric_changes[0].current,
        answer.relations.length,
      ].join(" ");
    };
    expect(await then({})).toBe("Second open 3 0");
    expect(await then({ at: at(0) })).toBe("First draft 1 1");
    expect(await then({ at: at(15) })).toBe("First open 2 1");
    expect(await then({ at: at(15) }, CLEARED)).toBe("Secret open 2 1");
    expect(await then({ known_at: knownEarly })).toBe("Second wrong 3 0");
    expect(await then({ at: at(7), known_at: knownEarly })).toBe("First draft 1 1");
    expect((await world.call("inspect", { entity: api, at: at(15) })).relations).toMatchObject([
      { direction: "incoming", subject: pr },
    ]);
    expect((await world.attempt("inspect", { entity: pr, at: at(-1) })).error.code).toBe("NOT_FOUND");
  });
});

test("settings are put whole, read back, and checked", async () => {
  const { request } = await serve(await World.open(newSqlite()));
  const settings = { precedence: [{ field: "state.*", sources: ["jira"] }] };
  expect((await request("GET", "/v1/settings")).body).toEqual({ settings: {} });
  for (const body of [settings, { tenant_id: "default", settings }])
    expect((await request("PUT", "/v1/settings", body)).body).toEqual({ settings });
  const refused = await request("PUT", "/v1/settings", { precedence: [{ field: "tier", sources: [] }] });
  expect([refused.status, refused.body.error.message]).toEqual([
    400,
    expect.stringContaining("precedence[0].field must be name"),
  ]);
  expect((await request("PUT", "/v1/settings", { tenant_id: "other" })).status).toBe(403);
  expect((await request("GET", "/v1/settings")).body).toEqual({ settings });
});
