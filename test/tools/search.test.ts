import { expect, test } from "vitest";
import { onBothDatabases } from "../support/databases.js";
import { change, entity, JIRA, RESTRICTED, times } from "../support/facts.js";
import { seeded } from "../support/random.js";
import { World } from "../support/world.js";

/** In the order that `order_by` promises. */
const VALUES = [false, true, -1e9, -2.5, 0, 3, 20, 1e300, "", "B", "a", "ab", "é"];

const TESTS: Record<string, (actual: any, wanted: any) => boolean> = {
  eq: (actual, wanted) => actual === wanted,
  neq: (actual, wanted) => actual !== wanted,
  in: (actual, wanted) => wanted.includes(actual),
  gt: (actual, wanted) => typeof actual === typeof wanted && actual > wanted,
  lte: (actual, wanted) => typeof actual === typeof wanted && actual <= wanted,
};

onBothDatabases((newDatabase) => {
  // Both sides of the size at which a search stops listing its candidates and walks an index.
  test.for([40, 1500])("query agrees with a plain filter and sort of %i entities", async (size) => {
    const world = await World.open(newDatabase());
    const random = seeded(size);
    const draw = () => (random.chance(0.15) ? null : random.pick(VALUES));
    const rows = times(size, (n) => ({
      id: `c${String(n).padStart(4, "0")}`,
      a: draw(),
      b: draw(),
      lifecycle: random.pick([undefined, "archived"]),
    }));
    await world.send(
      rows.map(({ id, a, b, lifecycle }) => [
        entity(change(id), { attributes: { a: draw(), b: draw() } }, JIRA),
        entity(change(id), { attributes: { a, b }, lifecycle }, { minute: 1 }),
        entity(change(id), { attributes: { a: draw() } }, { ...RESTRICTED, minute: 2 }),
      ]),
    );
    for (let run = 0; run < 20; run++) {
      const op = random.pick(Object.keys(TESTS));
      const value = op === "in" ? times(3, () => random.pick(VALUES)) : random.pick(VALUES.slice(2));
      const [field, direction] = [
        random.pick(["attributes.b", "attributes.a", "id", "lifecycle"]),
        random.pick(["asc", "desc"]),
      ];
      const rank = (row: any) =>
        ({ "attributes.a": VALUES.indexOf(row.a), "attributes.b": VALUES.indexOf(row.b), id: rows.indexOf(row) })[
          field
        ] ?? Number(Boolean(row.lifecycle));
      const matches = rows.filter(({ a }) => a !== null && TESTS[op]?.(a, value));
      const ranked = matches
        .filter((row) => rank(row) >= 0)
        .sort((x, y) => (rank(x) - rank(y)) * (direction === "asc" ? 1 : -1));
      const expected = [...ranked, ...matches.filter((row) => rank(row) < 0)].map(({ id }) => id);
      const args = {
        where: [{ field: "attributes.a", op, value }],
        order_by: { field, direction },
        limit: size > 100 ? 200 : 3,
      };
      expect(await world.ids(args), JSON.stringify(args)).toEqual(expected);
    }
  });
});
