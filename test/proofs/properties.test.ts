import fc from "fast-check";
import { expect, test } from "vitest";
import { type Caller, operator } from "../../src/index.js";
import { CALLS, factsWith, shuffled } from "../support/arbitrary.js";
import { onBothDatabases } from "../support/databases.js";
import { above, risesBy } from "../support/facts.js";
import { World } from "../support/world.js";

const READABLE = [undefined, { classification: "public" }, { allow: ["role:agent"] }];
const HIDDEN = [{ classification: "restricted" }, { allow: ["someone"] }, { deny: ["role:agent"] }];

/** Each copy of a history gets a tenant of its own, all with names of one length, and the same clock. */
function tenants(world: World) {
  let count = 100;
  return async (batches: object[][]) => {
    const caller = operator(`t${count++}`);
    await world.runtime.putRule(caller, above(7));
    await world.runtime.putRule(caller, risesBy(50, { rule_id: "rise" }));
    for (const batch of batches) {
      const results = await world.offer(
        batch.map((fact) => ({ ...fact, tenant_id: caller.tenant })),
        caller,
      );
      expect(results.filter(({ status }) => status === "rejected")).toEqual([]);
    }
    world.wait(-batches.length);
    return caller;
  };
}

async function answers(world: World, caller: Caller, without: string[]) {
  const named = (args: object) => JSON.parse(JSON.stringify(args).replace("/default/", `/${caller.tenant}/`));
  const all = [];
  for (const [tool, args] of CALLS) all.push(await world.pages(tool, named(args), caller));
  const text = JSON.stringify(all, (key, value) => (without.includes(key) ? undefined : value));
  return JSON.parse(text.replaceAll(caller.tenant, "tenant"));
}

async function openSignals(world: World, caller: Caller) {
  const open = (await world.signals(caller)).filter(({ status }) => status === "open");
  return open.map(({ signal_id, title, change, evidence }) =>
    JSON.stringify([signal_id, title, change, evidence]).replaceAll(caller.tenant, ""),
  );
}

function inBatches(facts: object[], size: number) {
  return Array.from({ length: Math.ceil(facts.length / size) }, (_, n) => facts.slice(n * size, (n + 1) * size));
}

onBothDatabases((newDatabase) => {
  test("arrival order, batching and redelivery change no answer", async () => {
    const world = await World.open(newDatabase());
    const load = tenants(world);
    const orders = factsWith(...READABLE, HIDDEN[0]).chain((facts) =>
      fc.tuple(fc.constant(facts), shuffled([...facts, ...facts.slice(0, 5)])),
    );
    await fc.assert(
      fc.asyncProperty(orders, fc.integer({ min: 1, max: 9 }), async ([facts, reordered], size) => {
        const [inOrder, mixed] = [await load([facts]), await load(inBatches(reordered, size))];
        // These say when facts arrived.
        const arrival = ["watermark", "received_at", "quiet"];
        expect(await answers(world, mixed, arrival)).toEqual(await answers(world, inOrder, arrival));
        const cleared = (caller: Caller): Caller => ({
          ...caller,
          reader: { ...caller.reader, clearance: "restricted" },
        });
        expect(await openSignals(world, cleared(mixed))).toEqual(await openSignals(world, cleared(inOrder)));
      }),
      { seed: 1, numRuns: 20, endOnFailure: true },
    );
  });

  test("hidden facts change no answer, except that they may suppress a Signal", async () => {
    const world = await World.open(newDatabase());
    const load = tenants(world);
    let signalsSeen = 0;
    await fc.assert(
      fc.asyncProperty(
        factsWith(...READABLE, ...HIDDEN).chain(shuffled),
        fc.integer({ min: 1, max: 9 }),
        async (facts, size) => {
          const batches = inBatches(facts, size);
          const isReadable = ({ access }: any) => !HIDDEN.includes(access);
          const [plain, secret] = [await load(batches.map((batch) => batch.filter(isReadable))), await load(batches)];
          expect(await answers(world, secret, ["quiet"])).toEqual(await answers(world, plain, ["quiet"]));
          const shown = await openSignals(world, secret);
          expect(await openSignals(world, plain)).toEqual(expect.arrayContaining(shown));
          const ever = async (caller: Caller) => (await world.signals(caller)).map(({ signal_id }) => signal_id);
          expect(await ever(plain)).toEqual(expect.arrayContaining(await ever(secret)));
          signalsSeen += shown.length;
        },
      ),
      { seed: 2, numRuns: 20, endOnFailure: true },
    );
    expect(signalsSeen).toBeGreaterThan(10);
  });
});
