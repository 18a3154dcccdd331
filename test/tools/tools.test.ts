import { describe, expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import {
  at,
  belongsTo,
  change,
  entity,
  event,
  ownedBy,
  relation,
  repository,
  risesBy,
  sample,
  state,
  team,
  times,
} from "../support/facts.js";
import { World } from "../support/world.js";

const [pr, api, payments] = [change("pr"), repository("api"), team("payments")];
const windows = { baseline: { from: at(0), to: at(10) }, current: { from: at(10), to: at(20) } };

onBothDatabases((newDatabase) => {
  describe("query", () => {
    test("finds the only match among 1,001 entities, though it is the oldest", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        times(1001, (n) => entity(change(`c${n}`), { attributes: { tier: n === 0 ? 1 : 2 } }, { minute: n })),
      );
      expect(await world.ids({ where: [{ field: "attributes.tier", op: "eq", value: 1 }] })).toEqual(["c0"]);
      expect(await world.ids({ where: [{ field: "attributes.tier", op: "neq", value: 2 }] })).toEqual(["c0"]);
      const newestFirst = {
        where: [{ field: "attributes.tier", op: "gte", value: 1 }],
        order_by: { field: "updated_at", direction: "desc" },
        limit: 200,
      };
      expect(await world.ids(newestFirst)).toEqual(times(1001, (n) => `c${1000 - n}`));
    });

    test("leaves deleted entities out unless asked about lifecycle, and their history stays", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        state(pr, "status", "waiting"),
        belongsTo(pr, api),
        entity(pr, { lifecycle: "deleted" }, { minute: 1 }),
        entity(api),
      );
      expect(await world.ids({ where: [{ field: "state.status", op: "eq", value: "waiting" }] })).toEqual([]);
      expect(await world.ids({ where: [{ field: "lifecycle", op: "eq", value: "deleted" }] })).toEqual(["pr"]);
      expect(await world.ids({ where: [{ field: "lifecycle", op: "eq", value: "active" }] })).toEqual(["api"]);
      expect((await world.call("observe", { scope: api, expand: {} })).state).toEqual([]);
      expect(await world.items("timeline", { subject: pr })).toHaveLength(1);
    });

    test("searches names in any case, taking % and _ as they are", async () => {
      const world = await World.open(newDatabase());
      const names = ["Überweisung", "100% done", "1000 done", `${"x".repeat(300)} tail`, "支付服务"];
      await world.send(names.map((name, n) => entity(change(`c${n}`), { name })));
      const found = await Promise.all(["üBER", "0% d", "0_d", "TAIL", "支付"].map((text) => world.ids({ text })));
      expect(found).toEqual([["c0"], ["c1"], [], ["c3"], ["c4"]]);
    });

    test("orders text by its bytes, and compares times by instant", async () => {
      const world = await World.open(newDatabase());
      const names = ["Zebra", "apple", "é", "\uff5e", "😀"];
      await world.send(names.map((name, minute) => entity(change(name), { name }, { minute })).reverse());
      expect(await world.ids({ limit: 2 })).toEqual(names);
      expect(await world.ids({ order_by: { field: "name", direction: "desc" }, limit: 2 })).toEqual(names.toReversed());
      expect(
        await world.ids({ where: [{ field: "updated_at", op: "gt", value: "2026-05-04T11:03:00+02:00" }] }),
      ).toEqual(["😀"]);
    });

    test("lists the vocabulary with the values and units in use", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        entity(api, { attributes: { tier: 1 } }),
        state(pr, "status", "open"),
        event(pr, "opened"),
        sample(pr, 1),
        belongsTo(pr, api),
      );
      expect(await world.items("query", { resource: "vocabulary", limit: 2 })).toEqual([
        { kind: "type", name: "software.change" },
        { kind: "type", name: "software.repository" },
        { kind: "relation", name: "software.belongs_to" },
        { kind: "metric", name: "wait", units: ["hour"] },
        { kind: "event", name: "opened" },
        { kind: "field", name: "repository" },
        { kind: "field", name: "state.status", values: ["open"] },
        { kind: "field", name: "attributes.tier" },
      ]);
      const ofRepositories = await world.items("query", { resource: "vocabulary", type: api.type });
      expect(ofRepositories.map(({ name }) => name)).toEqual([api.type, "attributes.tier"]);
    });
  });

  describe("paging", () => {
    test("a late fact between two pages repeats and skips nothing", async () => {
      const world = await World.open(newDatabase());
      const facts = (id: string, minute: number) => [event(pr, id, { minute }), entity(repository(id))];
      await world.send(facts("b", 2), facts("d", 4), facts("f", 4), facts("h", 8));
      const calls: [string, object][] = [
        ["timeline", { subject: pr, limit: 2 }],
        ["query", { resource: "entity", type: api.type, limit: 2 }],
      ];
      const firsts = await Promise.all(calls.map(([tool, args]) => world.call(tool, args)));
      await world.send(facts("a", 1), facts("g", 7));
      for (const [index, [tool, args]] of calls.entries()) {
        const rest = await world.call(tool, { ...args, limit: 50, cursor: firsts[index].meta.next_cursor });
        expect([...firsts[index].items, ...rest.items].map((item) => item.id ?? item.data.type)).toEqual([..."bdfgh"]);
      }
    });

    test("a cursor is refused with other arguments", async () => {
      const world = await World.open(newDatabase());
      await world.send(entity(pr), entity(api));
      const cursor = (await world.call("query", { resource: "entity", limit: 1 })).meta.next_cursor;
      expect((await world.attempt("query", { resource: "entity", text: "x", cursor })).error.code).toBe(
        "INVALID_ARGUMENT",
      );
    });
  });

  describe("look-up", () => {
    test("takes an id, a name, a key or JSON text, and lists the matches when there are several", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        entity(pr, { name: "Retry", attributes: { key: "acme/api!7" } }),
        entity(api, { name: "Same" }),
        entity(payments, { name: "Same" }),
      );
      for (const wanted of ["pr", "Retry", "retry", "ACME/api!7", JSON.stringify(pr)]) {
        expect((await world.call("inspect", { entity: wanted })).entity.id).toBe("pr");
      }
      expect((await world.call("inspect", { ref: { kind: "entity", id: "pr" } })).entity.name).toBe("Retry");
      expect((await world.attempt("inspect", { entity: "Same" })).error).toMatchObject({
        code: "INVALID_ARGUMENT",
        details: { matches: [payments, api] },
      });
      await world.send(entity(pr, { name: "Renamed" }, { minute: 1 }));
      expect((await world.attempt("inspect", { entity: "Retry" })).error.code).toBe("NOT_FOUND");
    });

    test("a mistyped scope is an error, not a quiet day", async () => {
      const world = await World.open(newDatabase());
      await world.send(ownedBy(api, payments));
      expect((await world.call("observe", { scope: "payments" })).quiet).toBe(true);
      expect((await world.attempt("observe", { scope: team("paymnets") })).error.code).toBe("NOT_FOUND");
      expect(await world.call("timeline", { subject: team("paymnets") })).toMatchObject({
        items: [],
        note: expect.stringContaining("Nothing"),
      });
    });
  });

  describe("scope", () => {
    test("covers what reaches it today, over same_as in both directions, and survives cycles", async () => {
      const world = await World.open(newDatabase());
      const [twin, mirror, moved] = [repository("twin"), repository("mirror"), repository("moved")];
      await world.send(
        [ownedBy(api, payments), belongsTo(pr, api), belongsTo(api, pr), entity(twin)],
        [relation(api, "identity.same_as", twin), relation(mirror, "identity.same_as", api)],
        [ownedBy(moved, payments), ownedBy(moved, payments, { minute: 1, status: "inactive" })],
        relation(repository("client"), "software.depends_on", api),
      );
      expect(await world.ids({ scope: payments })).toEqual(["payments", "pr", "api", "mirror", "twin"]);
    });

    test("expand walks the relations asked for, and says when max_nodes cut it", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        ownedBy(api, payments),
        times(3, (n) => [belongsTo(change(`c${n}`), api), state(change(`c${n}`), "status", "open")]),
      );
      const observe = (expand: object) => world.call("observe", { scope: payments, expand });
      const whole = await observe({ direction: "incoming", max_depth: 2, max_nodes: 5 });
      expect(whole.graph.nodes.map(({ id }: any) => id)).toEqual(["payments", "api", "c0", "c1", "c2"]);
      expect([whole.graph.edges.length, whole.state.length, whole.graph.truncated, whole.meta.truncated]).toEqual([
        4,
        3,
        false,
        false,
      ]);
      expect(await observe({ max_depth: 2, max_nodes: 4 })).toMatchObject({
        graph: { truncated: true },
        meta: { truncated: true },
      });
      expect((await observe({ direction: "outgoing" })).graph.nodes).toHaveLength(1);
      expect((await observe({ max_depth: 5, relations: ["organization.owned_by"] })).graph.nodes).toHaveLength(2);
    });

    test("activity counts events by when they happened, or with since by when they arrived", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        belongsTo(pr, api),
        event(pr, "a"),
        event(pr, "a", { minute: 5 }),
        event(payments, "a"),
        state(pr, "s", 1),
      );
      const since = (await world.call("observe")).meta.watermark;
      await world.send(event(pr, "late", { minute: -100 }));
      const activity = async (args: object) =>
        (await world.call("observe", { include: ["activity"], ...args })).activity;
      expect(await activity({ scope: api, window: { from: at(0), to: at(5) } })).toEqual([{ type: "a", count: 2 }]);
      expect(await activity({ window: { from: at(0), to: at(4) } })).toEqual([{ type: "a", count: 2 }]);
      expect(await activity({ scope: api, since })).toEqual([{ type: "late", count: 0, late: 1 }]);
    });
  });

  test("timeline has events and states, within its window and types", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      event(pr, "b", { minute: 2 }),
      state(pr, "status", "open", { minute: 1 }),
      event(pr, "a"),
      entity(pr),
      sample(pr, 1),
    );
    const names = async (args: object) =>
      (await world.items("timeline", { subject: pr, ...args })).map(({ data }) => data.type ?? data.field);
    expect(await names({})).toEqual(["a", "status", "b"]);
    expect(await names({ window: { from: at(1), to: at(2) } })).toEqual(["status", "b"]);
    expect(
      await names({ types: ["status", "a"], window: { from: "0001-01-01T00:00:00Z", to: "9999-12-31T00:00:00Z" } }),
    ).toEqual(["a", "status"]);
  });

  describe("compare", () => {
    test("never mixes units, and nor do rules", async () => {
      const world = await World.open(newDatabase());
      await world.putRule(risesBy(50));
      await world.sendInTurn(sample(pr, 2), sample(pr, 120, { unit: "minute", minute: 15 }));
      expect(await world.signals()).toEqual([]);
      expect((await world.call("compare", { metric: "wait", scope: pr, ...windows })).results).toMatchObject([
        { unit: "hour", baseline: 2, current: null, delta: null },
        { unit: "minute", baseline: null, current: 120, delta: null },
      ]);
    });

    test("−10 then −2 is +80% everywhere", async () => {
      const world = await World.open(newDatabase());
      await world.putRule(risesBy(80));
      await world.send(sample(pr, -10), sample(pr, -2, { minute: 15 }));
      const expected = { current: -2, baseline: -10, delta: 8, delta_percent: 80 };
      expect((await world.call("compare", { metric: "wait", scope: pr, ...windows })).results).toMatchObject([
        expected,
      ]);
      expect((await world.call("observe", { scope: pr })).changes).toMatchObject([expected]);
      expect((await world.call("inspect", { entity: pr })).metric_changes).toMatchObject([expected]);
      expect(await world.signals()).toMatchObject([{ change: { ...expected, direction: "up" } }]);
    });

    test("counts a sample on the border once, in the later window", async () => {
      const world = await World.open(newDatabase());
      await world.send([0, 10, 20].map((minute) => sample(pr, 1, { minute })));
      const counts = async (args: object) =>
        (await world.call("compare", { metric: "wait", scope: pr, ...args })).results;
      expect(await counts(windows)).toMatchObject([{ current_sample_count: 2, baseline_sample_count: 1 }]);
      expect(await counts({ current: windows.baseline, baseline: windows.current })).toMatchObject([
        { current_sample_count: 1, baseline_sample_count: 2 },
      ]);
    });

    test("aggregates over a scope, by nearest rank and by group", async () => {
      const world = await World.open(newDatabase());
      await world.send(
        ownedBy(api, payments),
        times(20, (n) => [
          belongsTo(change(`c${n}`), api),
          sample(change(`c${n}`), n + 1, { minute: 15, dimensions: n < 5 ? {} : { size: "large" } }),
        ]),
        sample(change("elsewhere"), 1000, { minute: 15 }),
      );
      const compare = async (args: object) =>
        (await world.call("compare", { metric: "wait", scope: "payments", ...windows, ...args })).results;
      const expected = { average: 10.5, count: 20, sum: 210, min: 1, max: 20, p50: 10, p90: 18, p95: 19, p99: 20 };
      for (const [aggregation, current] of Object.entries(expected))
        expect(await compare({ aggregation })).toMatchObject([{ current }]);
      const groups = await compare({ group_by: ["size"] });
      expect(groups).toMatchObject([
        { group: { size: "large" }, current: 13 },
        { group: { size: null }, current: 3 },
      ]);
      const inputs = await world.items("get_evidence", { evidence: groups[1].evidence[0], limit: 2 });
      expect(inputs.map(({ value }) => value)).toEqual([1, 2, 3, 4, 5]);
    });
  });

  describe("get_evidence", () => {
    test("resolves each ref to itself", async () => {
      const world = await World.open(newDatabase());
      const refs = ["mr/1", "mr/10", "mr/100", 'mr/"1"', "mr/%", "MR/1"];
      await world.send(
        refs.map((ref) =>
          entity(
            pr,
            {},
            { evidence: [{ type: "source_record", ref, resolver: { capability: "read", arguments: { ref } } }] },
          ),
        ),
      );
      for (const ref of refs) {
        expect(await world.call("get_evidence", { evidence: ref })).toMatchObject({
          evidence: { ref },
          resolution: { status: "external_tool_required", capability: "read", arguments: { ref } },
        });
      }
      expect((await world.attempt("get_evidence", { evidence: "mr/" })).error.code).toBe("NOT_FOUND");
    });

    test("never echoes the caller's resolver, and keeps versions apart", async () => {
      const world = await World.open(newDatabase());
      const cite = (version: string) => ({ evidence: [{ type: "artifact", ref: "doc", version }] });
      await world.send(entity(pr, {}, cite("1")), entity(pr, {}, { ...cite("2"), minute: 1 }));
      const answer = await world.call("get_evidence", {
        evidence: { type: "artifact", ref: "doc", version: "1", resolver: { capability: "shell.run" } },
      });
      expect([answer.evidence, answer.resolution]).toEqual([cite("1").evidence[0], { status: "reference_only" }]);
    });

    test("opens an observation by its percent-encoded ref, whole or as text", async () => {
      const world = await World.open(newDatabase());
      await world.send(state(pr, "status", "open", { observation_id: "a/b c%" }));
      const [evidence] = (await world.call("inspect", { entity: pr })).state[0].evidence;
      expect(evidence).toEqual({ type: "observation", ref: "sensus://observation/default/a%2Fb%20c%25" });
      expect((await world.call("get_evidence", { evidence })).observation.observation_id).toBe("a/b c%");
      expect((await world.call("get_evidence", { evidence, format: "text" })).text).toContain("value: open");
    });
  });
});
