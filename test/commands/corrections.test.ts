import { expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import {
  above,
  at,
  belongsTo,
  change,
  correction,
  entity,
  event,
  RESTRICTED,
  repository,
  sample,
  state,
} from "../support/facts.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];

onBothDatabases((newDatabase) => {
  test("a corrected fact leaves every answer, and stays in the log", async () => {
    const world = await World.open(newDatabase());
    const wrong = { minute: 5, evidence: [{ type: "query", ref: "wrong-ref" }] };
    const facts = [
      entity(pr, { name: "wrong", attributes: { wrong: 1 } }, wrong),
      state(pr, "status", "wrong", wrong),
      event(pr, "wrong", wrong),
      sample(pr, 1, { ...wrong, metric: "wrong" }),
      belongsTo(pr, repository("wrong"), wrong),
      entity(repository("wrong")),
    ];
    await world.send(
      entity(pr, { name: "Right" }),
      state(pr, "status", "open"),
      facts,
      facts.map((fact) => correction(fact, { subject: pr })),
    );
    const calls = [
      ["inspect", { entity: pr }],
      ["timeline", { subject: pr }],
      ["query", { resource: "entity" }],
      ["query", { resource: "vocabulary" }],
    ] as const;
    const answers = await Promise.all(calls.map(([tool, args]) => world.call(tool, args)));
    expect(JSON.stringify(answers)).not.toContain("wrong");
    expect(answers[0]).toMatchObject({ entity: { name: "Right", updated_at: at(0) }, state: [{ value: "open" }] });
    for (const evidence of ["wrong-ref", facts[0].observation_id])
      expect((await world.attempt("get_evidence", { evidence })).error.code).toBe("NOT_FOUND");
    await expect(world.runtime.getObservation(AGENT, facts[0].observation_id)).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
    expect((await world.send(facts[0]))[0].status).toBe("duplicate");
    expect(await world.exported()).toContain('"name":"wrong"');
  });

  test("9 then 99 breach; 99 is corrected: still open, no news, and 99 appears nowhere", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const wrong = sample(pr, 99.5, { minute: 1 });
    await world.sendInTurn(wrong, sample(pr, 9));
    const [before] = await world.signals();
    const since = (await world.call("observe")).meta.watermark;
    expect((await world.send(correction(wrong)))[0].generated_signals).toEqual([before.signal_id]);
    await world.rebuild();
    const signals = await world.signals();
    expect(signals).toMatchObject([{ status: "open", detected_at: before.detected_at, change: { current: 9 } }]);
    expect(JSON.stringify(signals)).not.toMatch(new RegExp(`99\\.5|${wrong.observation_id}"`));
    expect((await world.call("observe", { since })).quiet).toBe(true);
  });

  test("a correction resolves a Signal, or opens one, in its own commit", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    const [high, low] = [sample(pr, 9), sample(pr, 1, { minute: 1 })];
    await world.sendInTurn([high, low], correction(low));
    expect(await world.signals()).toMatchObject([{ status: "open" }]);
    await world.send(correction(high));
    expect(await world.signals()).toMatchObject([{ status: "resolved" }]);
  });

  test("corrections that cannot be are refused, alone", async () => {
    const world = await World.open(newDatabase());
    const [fact, other, elsewhere] = [state(pr, "a", 1), state(pr, "b", 1), state(api, "b", 1)];
    const first = correction(fact);
    await world.send(fact, other, elsewhere, first);
    const superseded = (by: any) =>
      correction(other, { details: { disposition: "superseded", replacement_observation_id: by.observation_id } });
    const results = await world.offer([
      correction({ ...fact, observation_id: "unknown" }),
      correction({ ...fact, observation_id: "me" }, { observation_id: "me" }),
      correction(first),
      correction(fact),
      superseded(elsewhere),
      correction(other, { details: { disposition: "oops" } }),
      first,
      superseded(fact),
    ]);
    expect(results.map(({ status, error }) => (error ? `${error.code} ${error.retryable}` : status))).toEqual([
      "CORRECTION_CONFLICT true",
      ...Array(4).fill("CORRECTION_CONFLICT false"),
      "INVALID_OBSERVATION false",
      "duplicate",
      "accepted",
    ]);
  });

  test("no one sees the correction of an erased fact", async () => {
    const world = await World.open(newDatabase());
    const fact = state(api, "status", "open");
    await world.send(fact);
    await world.runtime.erase(AGENT, { subject: api });
    await world.send(correction(fact, { subject: pr }));
    expect(await world.items("timeline", { subject: pr }, CLEARED)).toEqual([]);
  });

  test("only readers of the target see the correction", async () => {
    const world = await World.open(newDatabase());
    const secret = state(pr, "status", "breached", RESTRICTED);
    const [{ received_at }] = await world.send(entity(pr), secret);
    await world.send(correction(secret));
    expect(await world.call("timeline", { subject: pr })).toMatchObject({
      items: [],
      meta: { watermark: received_at },
    });
    expect(await world.items("timeline", { subject: pr }, CLEARED)).toMatchObject([
      { data: { type: "sensus.observation_corrected" } },
    ]);
  });
});
