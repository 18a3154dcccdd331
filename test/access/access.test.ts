import { expect, test } from "vitest";
import { admits } from "../../src/access/policy.js";
import { onBothDatabases } from "../support/databases.js";
import {
  above,
  at,
  belongsTo,
  change,
  entity,
  event,
  ownedBy,
  RESTRICTED,
  repository,
  risesBy,
  sample,
  team,
  times,
} from "../support/facts.js";
import { AGENT, CLEARED, holding, World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];

test.for<[object | undefined, boolean]>([
  [undefined, true],
  [{}, true],
  [{ classification: "public" }, true],
  [{ classification: "confidential" }, false],
  [{ classification: "confidential", allow: ["a"] }, false],
  [{ allow: ["x", "a"] }, true],
  [{ allow: ["x"] }, false],
  [{ allow: [] }, false],
  [{ allow: ["a"], deny: ["b"] }, false],
  [{ classification: "public", deny: ["a"] }, false],
  [{ inherit_from_source: true }, false],
  [{ inherit_from_source: true, allow: [], deny: [] }, false],
  [{ inherit_from_source: true, allow: ["a"] }, true],
  [{ inherit_from_source: true, deny: ["x"] }, true],
])("access %j for an internal reader who is a and b: %s", ([access, expected]) => {
  expect(admits(access, { principals: ["a", "b"], clearance: "internal" })).toBe(expected);
});

onBothDatabases((newDatabase) => {
  test("a restricted sample appears nowhere, not as a baseline or a delta", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.putRule(risesBy(50, { rule_id: "rise" }));
    await world.send(sample(pr, 4.2, RESTRICTED));
    const [{ generated_signals }] = await world.send(sample(pr, 9, { minute: 15 }));
    const signals = await world.signals();
    const answers = await Promise.all([
      world.call("observe", { scope: pr }),
      world.call("inspect", { entity: pr }),
      world.call("compare", { metric: "wait", scope: pr, baseline: { to: at(10) }, current: { from: at(10) } }),
    ]);
    expect(signals).toMatchObject([{ signal_id: generated_signals[0], change: { current: 9 } }]);
    expect(generated_signals).toHaveLength(1);
    expect(JSON.stringify([signals, answers])).not.toMatch(/4\.2|4\.8|114/);
    expect(await world.signals(CLEARED)).toHaveLength(2);
  });

  test("a newer restricted name leaves the internal reader the first, with its time and watermark", async () => {
    const world = await World.open(newDatabase());
    const [{ received_at }] = await world.send(entity(pr, { name: "Fix login" }));
    const hidden = entity(pr, { name: "Fix the breach", attributes: { cve: 1 } }, { ...RESTRICTED, minute: 5 });
    await world.send(hidden);
    const answer = await world.call("inspect", { entity: pr });
    expect(answer).toMatchObject({
      entity: { name: "Fix login", updated_at: at(0) },
      meta: { watermark: received_at },
    });
    expect((await world.call("inspect", { entity: pr }, CLEARED)).entity).toMatchObject({
      name: "Fix the breach",
      updated_at: at(5),
    });
    expect(await world.ids({ text: "breach" })).toEqual([]);
    await expect(world.runtime.getObservation(AGENT, hidden.observation_id)).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
  });

  test("an entity known only from hidden facts is as one with no facts", async () => {
    const visible = belongsTo(pr, api);
    const [plain, secret] = [await World.open(newDatabase()), await World.open(newDatabase())];
    await plain.send(visible);
    await secret.send(
      visible,
      entity(api, { name: "Takeover", lifecycle: "deleted" }, RESTRICTED),
      ownedBy(api, team("deals"), RESTRICTED),
    );
    for (const [tool, args] of [
      ["inspect", { entity: api }],
      ["inspect", { entity: "Takeover" }],
      ["observe", { scope: api }],
      ["observe", { scope: "deals" }],
      ["observe", { scope: pr, expand: { max_depth: 3 } }],
      ["query", { resource: "entity" }],
      ["query", { resource: "vocabulary" }],
    ] as const) {
      expect(await secret.attempt(tool, args)).toEqual(await plain.attempt(tool, args));
    }
  });

  test("a cursor tells nothing of the seven hidden facts that it passes", async () => {
    const pair = (n: number, options = {}) => [
      event(pr, "e", { minute: n, ...options }),
      entity(repository(`r${n}`), {}, options),
    ];
    const [first, last] = [pair(0), pair(8)];
    const [plain, secret] = [await World.open(newDatabase()), await World.open(newDatabase())];
    await plain.send(first, last);
    await secret.send(
      first,
      times(7, (n) => pair(n + 1, RESTRICTED)),
      last,
    );
    for (const [tool, args] of [
      ["timeline", { subject: pr, limit: 1 }],
      ["query", { resource: "entity", type: api.type, limit: 1 }],
    ] as const) {
      const pages = await secret.pages(tool, args);
      expect(pages).toHaveLength(2);
      expect(pages).toEqual(await plain.pages(tool, args));
    }
  });

  test("a Signal on one sample for p and one for q needs both", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(risesBy(50));
    await world.send(
      sample(pr, 1, { access: { allow: ["p"] } }),
      sample(pr, 5, { minute: 1, access: { allow: ["q"] } }),
    );
    const [{ signal_id }] = await world.signals(holding("p", "q"));
    for (const reader of [holding("p"), holding("q")]) {
      expect(await world.call("observe", {}, reader)).toMatchObject({ quiet: true, signals: [] });
      expect((await world.attempt("inspect", { signal_id }, reader)).error.code).toBe("NOT_FOUND");
    }
  });

  test("a Signal that hidden evidence opened does not show when it ends", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(sample(pr, 9, RESTRICTED));
    expect((await world.send(sample(pr, 1, { minute: 1 })))[0].generated_signals).toEqual([]);
    expect(await world.signals()).toEqual([]);
    expect(await world.signals(CLEARED)).toMatchObject([{ status: "resolved" }]);
  });

  test("a Signal is as old, and as new, as the first evidence that the reader may see", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(sample(pr, 99, RESTRICTED));
    const since = (await world.call("observe", {}, CLEARED)).meta.watermark;
    const [{ received_at }] = await world.send(sample(pr, 9, { minute: 1 }));
    expect(await world.signals()).toMatchObject([
      { detected_at: received_at, opened_at: received_at, history: [{ at: received_at }] },
    ]);
    expect(await world.signals(CLEARED)).toMatchObject([{ detected_at: since, history: [{ at: since }] }]);
    expect((await world.call("observe", { since })).quiet).toBe(false);
    expect((await world.call("observe", { since }, CLEARED)).quiet).toBe(true);
  });

  test("a hidden return of a deleted entity reopens its Signal only for those who may know", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.sendInTurn(
      sample(pr, 9),
      entity(pr, { lifecycle: "deleted" }),
      entity(pr, { lifecycle: "active" }, { ...RESTRICTED, minute: 1 }),
    );
    expect([(await world.call("observe")).quiet, (await world.call("observe", {}, CLEARED)).quiet]).toEqual([
      true,
      false,
    ]);
  });

  test("evidence resolves only through facts that the reader may see", async () => {
    const world = await World.open(newDatabase());
    const citing = (ref: string, capability: string) => ({
      evidence: [{ type: "query", ref, resolver: { capability } }],
    });
    await world.send(
      event(pr, "e", citing("both", "open")),
      times(2, (n) => event(pr, "e", { ...citing(n ? "both" : "secret", "closed"), ...RESTRICTED, minute: 1 })),
    );
    expect((await world.call("get_evidence", { evidence: "both" })).resolution.capability).toBe("open");
    expect((await world.attempt("get_evidence", { evidence: "secret" })).error.code).toBe("NOT_FOUND");
  });
});
