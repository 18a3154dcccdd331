import fc from "fast-check";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  above,
  at,
  belongsTo,
  change,
  entity,
  event,
  relation,
  repository,
  sample,
  state,
  times,
} from "../support/facts.js";
import { World } from "../support/world.js";

const [pr, api] = [change("pr"), repository("api")];

async function pagesWithin(world: World, tool: string, args: object, max_tokens = 2000) {
  const pages = await world.pages(tool, { ...args, max_tokens });
  for (const page of pages) {
    const text = JSON.stringify(page);
    expect(page.error).toBeUndefined();
    expect(countTokens(text, { disallowedSpecial: new Set() })).toBeLessThanOrEqual(max_tokens);
    expect(Buffer.byteLength(text)).toBeLessThan(4 * max_tokens);
    if (page.meta.next_cursor) expect(page.meta.truncated).toBe(true);
  }
  return pages;
}

onBothDatabases((newDatabase) => {
  test("5,000 relations page through, without crowding out the rest", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      times(5000, (n) => belongsTo(change(`c${n}`), api)),
      state(api, "status", "ok"),
      sample(api, 1),
    );
    const first = await world.call("inspect", { entity: api });
    expect(first).toMatchObject({
      state: [{ value: "ok" }],
      metric_changes: [{ current: 1 }],
      meta: { truncated: true },
    });
    const pages = await pagesWithin(world, "inspect", { entity: api, limit: 200 }, 8000);
    expect(pages.flatMap((page) => page.relations).map(({ subject }) => subject.id)).toEqual(
      times(5000, (n) => `c${n}`).sort(),
    );
  });

  test("a 200 KB attribute is cut and marked, and its observation gives the whole of it", async () => {
    const world = await World.open(newDatabase());
    const log = times(20_000, (n) => `line ${n}`).join("\n");
    await world.send(entity(pr, { name: "Retry", attributes: { log, size: 3 } }));
    const [page] = await pagesWithin(world, "inspect", { entity: pr });
    expect(page).toMatchObject({
      entity: { name: "Retry", attributes: { size: 3 } },
      meta: { truncated: true, hint: expect.any(String) },
    });
    expect(page.entity.attributes.log).toMatch(/^line 0\n.*…\[\d+ more characters\]$/s);
    for (const [tool, args] of [
      ["observe", { scope: pr }],
      ["query", { resource: "entity" }],
    ] as const) {
      expect((await pagesWithin(world, tool, args))[0].meta.truncated).toBe(true);
    }
    const [cut, ...rest] = await pagesWithin(world, "get_evidence", { evidence: page.entity.evidence[0] }, 20_000);
    expect(cut.observation.kind).toBe("entity.observed");
    expect(parseYaml(rest.map(({ text }) => text).join("")).data.attributes.log).toBe(log);
  });

  test("60 fully linked nodes page through, each edge once", async () => {
    const world = await World.open(newDatabase());
    const nodes = times(60, (n) => repository(`r${n}`));
    await world.send(
      nodes.map((from) => nodes.filter((to) => to !== from).map((to) => relation(from, "software.depends_on", to))),
    );
    const pages = await pagesWithin(
      world,
      "observe",
      { scope: nodes[0], expand: { max_depth: 5, max_nodes: 500 } },
      15_000,
    );
    const edges = pages
      .flatMap(({ graph }) => graph.edges ?? [])
      .map(({ subject, target }) => `${subject.id} ${target.id}`);
    expect([pages[0].graph.truncated, pages.flatMap(({ graph }) => graph.nodes ?? []).length]).toEqual([true, 60]);
    expect([edges.length, new Set(edges).size]).toEqual([3540, 3540]);
  });

  test("1,000 samples give a short answer, whose evidence pages through all of them", async () => {
    const world = await World.open(newDatabase());
    await world.send(times(1000, (n) => sample(pr, n, { minute: n, dimensions: { run: n } })));
    const args = {
      metric: "wait",
      scope: pr,
      baseline: { from: at(0), to: at(500) },
      current: { from: at(500), to: at(1000) },
    };
    const [{ results }] = await pagesWithin(world, "compare", args, 300);
    const inputs = await pagesWithin(world, "get_evidence", { evidence: results[0].evidence[0], limit: 200 }, 10_000);
    expect(inputs.flatMap(({ items }) => items).map(({ value }) => value)).toEqual(times(1000, (n) => n));
    const groups = await pagesWithin(world, "compare", { ...args, group_by: ["run"], limit: 200 }, 10_000);
    expect(groups.flatMap((page) => page.results)).toHaveLength(1000);
    const changes = await pagesWithin(world, "inspect", { entity: pr, limit: 200 }, 10_000);
    expect(changes.flatMap((page) => page.metric_changes)).toHaveLength(1000);
  });
});

test("every answer keeps to any budget, whatever sources wrote, and paging loses nothing", async () => {
  const text = fc.oneof(
    fc.string({ unit: "grapheme", maxLength: 400, size: "max" }).map((value) => value.replaceAll("\0", "")),
    fc.base64String({ maxLength: 3000, size: "max" }),
    fc.constantFrom("<|endoftext|>", " ".repeat(9000), "word ".repeat(2000)),
  );
  const value = fc.oneof(
    text,
    fc.array(text, { maxLength: 30 }),
    fc.dictionary(fc.constantFrom("id", "ref", "type", "evidence", "a"), text),
  );
  await fc.assert(
    fc.asyncProperty(
      text,
      fc.array(value, { minLength: 1, maxLength: 5 }),
      fc.constantFrom(300, 450, 2000),
      async (name, values, budget) => {
        const world = await World.open(newSqlite());
        await world.putRule(above(0));
        await world.send(
          entity(pr, { name, attributes: { ...values } }),
          values.map((one, n) => [state(pr, `f${n}`, one), event(pr, `e${n}`, { details: { attributes: { one } } })]),
          sample(pr, 1, { dimensions: { name } }),
        );
        const [{ signals }] = await pagesWithin(world, "observe", { scope: pr }, budget);
        await pagesWithin(world, "inspect", { signal_id: signals[0].signal_id }, budget);
        await pagesWithin(world, "query", { resource: "entity" }, budget);
        const states = (await pagesWithin(world, "inspect", { entity: pr }, budget)).flatMap(
          (page) => page.state ?? [],
        );
        expect(states.map(({ field }) => field)).toEqual(values.map((_, n) => `f${n}`));
        expect(
          (await pagesWithin(world, "timeline", { subject: pr }, budget)).flatMap(({ items }) => items),
        ).toHaveLength(2 * values.length);
      },
    ),
    { seed: 11, numRuns: 25, endOnFailure: true },
  );
});
