import { expect, test } from "vitest";
import { Company, DAY_MS } from "../support/company.js";
import { onBothDatabases } from "../support/databases.js";
import {
  above,
  belongsTo,
  change,
  entity,
  JIRA,
  ownedBy,
  RESTRICTED,
  repository,
  sample,
  team,
  times,
} from "../support/facts.js";
import { is, keys, lacks, tally } from "../support/queries.js";
import { seeded } from "../support/random.js";
import { CLEARED, World } from "../support/world.js";

const ask = (world: World, args: object) =>
  world.attempt("query", { resource: "entity", max_tokens: 20_000, limit: 200, ...args });

async function groups(world: World, args: object) {
  const answer = await ask(world, args);
  const counts = answer.groups.map(({ count }: any) => count);
  expect(counts).toEqual(counts.toSorted((a: number, b: number) => b - a));
  return Object.fromEntries(
    answer.groups.map(({ group, count }: any) => [Object.values(group).map(String).join(), count]),
  );
}

async function withCompany(database: any) {
  const world = await World.open(database);
  const company = new Company({ teams: 2, days: 12, changesADay: 6, now: world.now / 1000 - 0.7 * DAY_MS });
  await world.send([...company.batches()]);
  return { world, company };
}

onBothDatabases((newDatabase) => {
  test("short fields filter, sort, group and show as the raw events say", async () => {
    const { world, company } = await withCompany(newDatabase());
    const { changes, issues } = company;
    const waiting = changes.filter(({ turn }) => turn).sort((a: any, b: any) => a.turn.since - b.turn.since) as any[];
    expect(waiting.length).toBeGreaterThan(4);
    const fields = ["turn", "turn_since", "waiting_on", "author", "repository", "team"];
    const longest = { where: [{ field: "turn", op: "exists" }], order_by: { field: "turn_since" }, fields };
    expect(await world.items("query", { resource: "entity", ...longest, limit: 4 })).toEqual(
      waiting.map(({ ref, key, turn, author, repository, team }) => ({
        ...ref,
        ...{ key, author, repository, team, turn: turn.of, waiting_on: turn.waitingOn },
        turn_since: new Date(turn.since).toISOString(),
      })),
    );
    const all = await world.ids({ type: "change", order_by: { field: "turn_since", direction: "desc" }, fields: [] });
    expect(all.slice(0, waiting.length)).toEqual(waiting.map(({ ref }) => ref.id).reverse());
    expect(all.toSorted()).toEqual(changes.map(({ ref }) => ref.id).sort());

    const [{ turn, author }] = waiting;
    const since = (days: number) => world.now / 1000 - days * DAY_MS;
    const cases: [object, any[]][] = [
      ...["turn", "state.software.turn", "software.turn"].map((field): [object, any[]] => [
        { where: [is(field, turn.of)] },
        waiting.filter((one) => one.turn.of === turn.of),
      ]),
      [{ where: [is("turn_since", "24h", "lt")] }, waiting.filter((one) => one.turn.since < since(1))],
      [
        { where: [is("waiting_on", turn.waitingOn[0], "contains")] },
        waiting.filter((one) => one.turn.waitingOn[0] === turn.waitingOn[0]),
      ],
      ...[author, author.slice(1).toUpperCase(), `gitlab/user/${author.slice(1)}`].map((name): [object, any[]] => [
        { type: "change", where: [is("author", name)] },
        changes.filter((one) => one.author === author),
      ]),
      [{ type: "change", where: [is("team", "search")] }, changes.filter((one) => one.team === "Search")],
      [{ type: "change", where: [is("team", "Search", "neq")] }, changes.filter((one) => one.team !== "Search")],
      [
        { type: "work_item", where: [is("repository", ["payments-api", "acme/search-api"], "in")] },
        issues.filter((one) => one.repository.endsWith("api")),
      ],
      [
        { type: "work_item", where: [is("created_at", "7d", "gte")] },
        issues.filter((one) => one.createdAt >= since(7)),
      ],
      [{ type: "work_item", where: [lacks("labels")] }, issues.filter(({ labels }) => labels.length === 0)],
      [
        { type: "work_item", where: [is("labels", "bug", "neq")] },
        issues.filter(({ labels }) => !labels.includes("bug")),
      ],
      [
        { type: "change", scope: "Payments", where: [is("labels", ["bug", "debt"], "contains")] },
        changes.filter(({ labels, team }) => team === "Payments" && labels.includes("bug") && labels.includes("debt")),
      ],
      [{ text: "SEARCH-WEB!1" }, changes.filter(({ key }) => key.includes("search-web!1"))],
    ];
    for (const [args, expected] of cases) {
      expect(expected.length, JSON.stringify(args)).toBeGreaterThan(0);
      expect(keys((await ask(world, { ...args, fields: [] })).items), JSON.stringify(args)).toEqual(keys(expected));
      const { meta, ...counted } = await ask(world, { ...args, count: true });
      expect(counted).toEqual({ resource: "entity", total: expected.length });
    }

    const openBugs = { type: "work_item", where: [is("labels", "bug"), is("lifecycle_stage", "done", "neq")] };
    expect(await groups(world, { ...openBugs, group_by: "repository" })).toEqual(
      tally(issues.filter(({ labels, closedAt }) => labels.includes("bug") && !closedAt).map((one) => one.repository)),
    );
    expect(await groups(world, { type: "change", group_by: ["team", "labels"] })).toEqual(
      tally(
        changes.flatMap(({ team, labels }) => (labels.length ? labels : [null]).map((label) => `${team},${label}`)),
      ),
    );
    expect(await groups(world, { type: "change", group_by: ["waiting_on"] })).toEqual(
      tally(changes.map((one) => one.turn?.waitingOn[0] ?? "null")),
    );
    const byAuthor = { resource: "entity", type: "change", group_by: ["author"] };
    expect((await world.pages("query", { ...byAuthor, limit: 5 })).flatMap((page) => page.groups)).toEqual(
      (await ask(world, byAuthor)).groups,
    );
    expect(
      await world.items("query", {
        resource: "vocabulary",
        type: "change",
        text: "turn",
        where: [is("kind", "field")],
      }),
    ).toEqual([
      { kind: "field", name: "state.software.turn", values: ["reviewers", "author", "merger"] },
      { kind: "field", name: "turn", values: ["reviewers", "author", "merger"] },
      { kind: "field", name: "turn_since" },
    ]);

    const notes: [object, RegExp | undefined][] = [
      [{ type: "changes" }, /the type "changes". Nearest in use: software.change,/],
      [{ where: [is("attributes.label", "bug")] }, /the field "attributes.label". Nearest in use: attributes.labels,/],
      [{ where: [lacks("attributes.label")], count: true }, /the field "attributes.label"/],
      [{ group_by: ["state.stage"] }, /Nearest in use: state.software.lifecycle_stage,/],
      [{ type: "work_item", where: [is("change_status", "open")] }, /Nothing of the type "software.work_item"/],
      [{ where: [is("labels", "Bug", "contains")] }, /"Bug" as "labels". In use: bug, debt, feature\./],
      [{ where: [is("turn", "approved")] }, /In use: author, merger, reviewers\./],
      [{ where: [is("team", "Paymnts")] }, /In use: Payments, Search\./],
      [{ where: [is("author", "@anna")] }, /Nearest in use: @ana,/],
      [{ resource: "signal", where: [is("status", "closed")] }, /In use: acknowledged, open, resolved\./],
      [{ where: [is("change_status", "merged"), is("turn", "merger")] }, undefined],
    ];
    for (const [args, note] of notes)
      expect((await ask(world, args)).note, JSON.stringify(args)).toEqual(note && expect.stringMatching(note));
  });

  test("times compare and sort as instants, whatever their offsets", async () => {
    const world = await World.open(newDatabase());
    const random = seeded(3);
    const rows = times(60, (n) => ({ id: `c${n}`, at: Date.UTC(2026, 4, 1) + n * 3 * 3_600_000 }));
    const written = (at: number) => {
      const [hours, offset] = random.pick([
        [0, "Z"],
        [14, "+14:00"],
        [-11, "-11:00"],
      ] as const);
      return new Date(at + hours * 3_600_000).toISOString().replace("Z", offset);
    };
    await world.send(
      rows.map(({ id, at }) => entity(change(id), { attributes: { due_at: written(at) } })),
      entity(change("undated")),
    );
    const ids = rows.map(({ id }) => id);
    const inOrder = (direction: string, where: object[] = []) =>
      world.ids({ where, order_by: { field: "due_at", direction }, limit: 7 });
    expect(await inOrder("asc")).toEqual([...ids, "undated"]);
    expect(await inOrder("desc")).toEqual([...ids.toReversed(), "undated"]);
    expect(await inOrder("asc", [is("due_at", "2026-05-03T08:00:00+08:00", "gt")])).toEqual(ids.slice(17));
    expect(await inOrder("asc", [is("due_at", "2026-05-03", "lte")])).toEqual(ids.slice(0, 17));
    expect(await inOrder("asc", [is("due_at", "2026-05-03T00:00:00Z")])).toEqual(["c16"]);
  });

  test("counts take the claim that wins among those that the reader may see, and owners that are only named", async () => {
    const world = await World.open(newDatabase());
    await world.putRule(above(7));
    await world.send(
      entity(change("a"), { attributes: { labels: ["old"] } }, JIRA),
      entity(change("a"), { attributes: { labels: ["bug", "bug"] } }, { minute: 1 }),
      entity(change("a"), { attributes: { labels: ["secret"] } }, { ...RESTRICTED, minute: 2 }),
      entity(change("gone"), { lifecycle: "deleted", attributes: { labels: ["bug"] } }),
      belongsTo(change("a"), repository("r")),
      ownedBy(repository("r"), team("payments")),
      ownedBy(repository("r"), team("hidden"), RESTRICTED),
      sample(change("a"), 9),
    );
    const byLabel = { resource: "entity", type: "change", group_by: ["labels", "team"] };
    expect(await groups(world, byLabel)).toEqual({ "bug,payments": 1 });
    expect((await world.call("query", byLabel, CLEARED)).groups).toEqual(
      ["hidden", "payments"].map((team) => ({ group: { labels: "secret", team }, count: 1 })),
    );
    expect((await ask(world, { where: [is("labels", "old")], count: true })).total).toBe(0);
    expect(await world.ids({ type: "team" })).toEqual(["payments"]);
    expect(await world.ids({ text: "pay" })).toEqual(["payments"]);
    expect(await groups(world, { resource: "signal", group_by: ["severity", "subject.id"] })).toEqual({
      "warning,a": 1,
    });
  });

  test("a scope too large to list is counted from either side, and too many groups are refused", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      ownedBy(repository("r0"), team("t")),
      times(1100, (n) => [
        entity(change(`c${n}`), { attributes: { n } }),
        belongsTo(change(`c${n}`), repository(`r${n % 2}`)),
      ]),
    );
    const total = async (args: object) => (await ask(world, { ...args, count: true })).total;
    expect(await total({ scope: "t", where: [is("n", 100, "lt")] })).toBe(50);
    expect(await total({ where: [is("team", "t"), is("n", 100, "gte")] })).toBe(500);
    expect(await total({ scope: "t" })).toBe(552);

    const refusals: [object, string][] = [
      [{ group_by: ["n"] }, "group_by makes more than 1000 groups; narrow"],
      [{ group_by: ["n", "team", "id"] }, "group_by has more than 2 items"],
      [{ group_by: ["tem"] }, 'group_by[0] cannot be "tem", which nothing that you may see has; the nearest are team'],
      [{ group_by: ["team"], order_by: { field: "n" } }, 'order_by.field must be "count"'],
      [{ where: [is("team", "t", "gt")] }, "where[0].op must be eq, neq, in, contains or exists for team"],
      [{ where: [is("attributes.created_at", "yesterday", "gt")] }, "must be an RFC 3339 time"],
      [{ resource: "signal", fields: ["title"] }, "fields is only for entities"],
    ];
    for (const [args, message] of refusals) expect((await ask(world, args)).error?.message).toContain(message);
  });

  test("look-up takes a URL, the end of a key, and a handle with or without its @", async () => {
    const world = await World.open(newDatabase());
    const keyed = (ref: any, key: string, more = {}, options = {}) =>
      entity(ref, { name: "Fix #1836", attributes: { key, ...more } }, options);
    await world.send(
      keyed(repository("r1"), "acme/api"),
      keyed(repository("r2"), "acme/open-api"),
      keyed(change("c1"), "acme/api#1836"),
      keyed(change("c2"), "acme/api!12"),
      keyed(change("c3"), "acme/api#7"),
      keyed(change("c4"), "acme/open-api#7", { url: "https://review.example.com/c/4" }),
      keyed(change("c5"), "acme/secret#1836", {}, RESTRICTED),
      keyed(change("c6"), "ENG-12"),
      keyed({ type: "person", id: "p1" }, "@ana"),
      keyed({ type: "person", id: "p2" }, "bo"),
    );
    const found = {
      r1: ["api", "API", "https://github.com/acme/api/", "https://github.com/acme/api.git"],
      c1: ["#1836", "api#1836", "https://github.com/acme/api/pull/1836/files#diff-1"],
      c2: ["!12", "api!12", "https://gitlab.example.com/acme/api/-/merge_requests/12?tab=1"],
      c3: ["api#7"],
      c4: ["https://review.example.com/c/4"],
      c6: ["https://acme.example.com/browse/ENG-12"],
      p1: ["ana", "@ana", "Ana", "@ANA"],
      p2: ["bo", "@bo"],
    };
    const lookUp = (entity: string) => world.attempt("inspect", { entity });
    for (const [id, texts] of Object.entries(found))
      for (const text of texts) expect((await lookUp(text)).entity?.id, text).toBe(id);
    expect((await lookUp("#7")).error.message).toContain("matches 2 entities");
    for (const text of ["#836", "pi", "https://github.com/api/pull/1836"])
      expect((await lookUp(text)).error.code, text).toBe("NOT_FOUND");
  });
});
