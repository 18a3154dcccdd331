import { expect, test } from "vitest";
import { Producer } from "../../src/index.js";
import { onBothDatabases } from "../support/databases.js";
import { at, times } from "../support/facts.js";
import { serve } from "../support/http.js";
import { AGENT, World } from "../support/world.js";

const source = { system: "crm", instance: "acme" };
const named = (id: string, occurred_at = at(0)) =>
  ({ kind: "entity.observed", subject: { type: "sales.account", id }, occurred_at, data: { name: id } }) as const;

onBothDatabases((newDatabase) => {
  test("a commit with a fact that its key may not send stores no checkpoint, and harms no other", async () => {
    const world = await World.open(newDatabase());
    const as = (caller: any) => new Producer({ source, clock: () => world.now, sink: world.runtime.sinkFor(caller) });
    await as(AGENT).send([{ ...named("a"), observation_id: "secret", access: { classification: "restricted" } }]);
    const attributes = { target_observation_id: "secret", disposition: "invalid" };
    const correction: any = {
      ...named("a"),
      kind: "event.occurred",
      data: { type: "sensus.observation_corrected", attributes },
    };
    const outcomes = await Promise.allSettled(
      [correction, named("b")].map((draft, n) =>
        as({ ...AGENT, roles: ["write"] }).commit({ drafts: [draft], checkpoints: [[`said/${n}`, true]], read: [] }),
      ),
    );
    expect(outcomes).toMatchObject([{ reason: { code: "PERMISSION_DENIED" } }, { value: { accepted: 1 } }]);
    expect([...(await as(AGENT).recall({ prefix: "said/" })).keys()]).toEqual(["said/1"]);
  });

  test.for(["in this process", "over HTTP"])(
    "%s, one of racing commits wins, and a refused one stores nothing",
    async (way) => {
      const world = await World.open(newDatabase());
      const sink =
        way === "over HTTP" ? { url: (await serve(world)).url, key: "key" } : { sink: world.runtime.sinkFor(AGENT) };
      const producer = new Producer({ source, clock: () => world.now, ...sink });
      const tallies = await Promise.all(
        times(8, (n) =>
          producer.commit({ drafts: [named(`a${n}`)], checkpoints: [["last", { n }]], read: [["last", undefined]] }),
        ),
      );
      const n = tallies.findIndex(Boolean);
      expect(tallies.filter(Boolean)).toEqual([{ accepted: 1, duplicates: 0, rejected: [] }]);

      const read = await producer.recall(["last"]);
      const commit = (fields: object) =>
        producer.commit({ drafts: [named("b")], checkpoints: [["last", null]], read, ...fields });
      await expect(commit({ drafts: [named("b"), named("c", "yesterday")] })).rejects.toThrow("occurred_at");
      await expect(commit({ checkpoints: [["sensus.access/x y", 1]] })).rejects.toThrow("cannot be written");
      await expect(commit({ redateTo: world.now - 86_400e6 })).rejects.toThrow("check the producer's clock");
      expect([await world.ids(), (await producer.recall(["last"])).get("last")]).toEqual([[`a${n}`], { n }]);
      expect([(await commit({}))?.accepted, (await producer.recall(["last"])).size]).toEqual([1, 0]);
    },
  );
});
