import { describe, expect, test } from "vitest";
import { apiBase } from "../../src/connectors/github/poll.js";
import { connect, edgesOf, on, staleCauses, started } from "../support/connectors.js";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import { times } from "../support/facts.js";
import { COLLEAGUE, type Repository, repository } from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab, globalIssueId } from "../support/stand-ins/gitlab.js";
import { PRIVATE_TEXT, TOKEN } from "../support/stand-ins/server.js";
import { AGENT, CLEARED, holding, World } from "../support/world.js";

const DAY_MS = 86_400_000;
const CHANGES = { type: "software.change" };
const ISSUES = { type: "software.work_item" };
const OUTSIDER = holding("colleague");

const changes = (count: number) =>
  times(count, (n) => ({ number: n + 1, createdAt: on("mon 09:00") + n * 1000, log: [] as any[] }));
const issues = (count: number) => times(count, (n) => ({ number: 100 + n, createdAt: on("mon 09:00") + n * 1000 }));
const nowMs = (world: World) => world.now / 1000;

async function setUp<Vendor extends typeof GitLab | typeof GitHub>(
  Source: Vendor,
  database: any,
  repositories: Repository[],
  config?: object,
) {
  const [world, source] = await Promise.all([
    World.open(database),
    started(new Source(repositories) as InstanceType<Vendor>),
  ]);
  return { world, source, ...connect(world, source, config) };
}

onBothDatabases((newDatabase) => {
  describe.for([
    ["GitLab", GitLab, "!"],
    ["GitHub", GitHub, "#"],
  ] as const)("%s", ([, Vendor, sign]) => {
    const isListing = (url: URL) => /\/(merge_requests|pulls)$/.test(url.pathname);

    test("a backfill takes 200 days and all that is open, over pages without totals; then only what changed", async () => {
      const old = on("mon 09:00") - 300 * DAY_MS;
      const repo = repository(42, "acme/api", {
        changes: [
          ...changes(7),
          { number: 50, createdAt: old, log: [] },
          { number: 51, createdAt: old, log: [{ action: "merge", at: old + 1000 }] },
        ],
        issues: [...issues(4), { number: 150, createdAt: old, closedAt: old + 1000 }],
      });
      const { world, source, poll } = await setUp(Vendor, newDatabase(), [repo]);
      source.pageSize = 3;
      await poll();
      expect([(await world.ids(CHANGES)).length, (await world.ids(ISSUES)).length]).toEqual([8, 4]);
      expect((await poll()).counts).toMatchObject({ facts: 0, items: 0, requests: 5 });
      repo.changes[0]?.log.push({ action: "merge", at: nowMs(world) });
      Object.assign(repo.issues[0] ?? {}, { closedAt: nowMs(world), assignee: COLLEAGUE });
      expect((await poll()).counts.items).toBe(2);
      const stateOf = async (entity: string) =>
        (await world.call("inspect", { entity })).state.map(({ value }: any) => value);
      expect([await stateOf(`acme/api${sign}1`), await stateOf("acme/api#100")]).toEqual([
        ["merged"],
        ["@colleague", "done", "closed"],
      ]);
      expect((await poll({ reconcile: true })).counts).toMatchObject({ facts: 0, items: 0 });
      expect(new Set(source.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
      expect(await world.exported()).not.toMatch(new RegExp(`${TOKEN}|${PRIVATE_TEXT}`));
    });

    test("page 2 of 3 answers 429: it waits; if that lasts it deletes nothing, and goes on later from there", async () => {
      const repo = repository(42, "acme/api", { changes: changes(9) });
      const { world, source, poll, tryPoll, pauses } = await setUp(Vendor, newDatabase(), [repo]);
      source.pageSize = 3;
      let refusals = Number.POSITIVE_INFINITY;
      source.fault = ({ url, query }) =>
        isListing(url) && query.page === "2" && refusals-- > 0
          ? { status: 429, headers: { "retry-after": "70" } }
          : undefined;
      await tryPoll();
      expect([await world.ids(CHANGES), await staleCauses(world)]).toEqual([
        expect.objectContaining({ length: 3 }),
        expect.stringContaining("rate limit"),
      ]);
      [refusals, pauses.length] = [2, 0];
      expect((await poll()).counts.items).toBe(6);
      expect([pauses, await staleCauses(world)]).toEqual([[70_000, 70_000], ""]);
      refusals = Number.POSITIVE_INFINITY;
      await tryPoll({ reconcile: true });
      expect(await world.ids(CHANGES)).toHaveLength(9);
    });

    test("one repository answers 403: the rest update, it stays, and it is reported without its private name", async () => {
      const [api, secret] = [repository(42, "acme/api"), repository(43, "acme/secret", { changes: changes(2) })];
      const { world, source, poll, tryPoll } = await setUp(Vendor, newDatabase(), [api, secret]);
      await poll();
      source.fault = ({ url }) => (/\/(43|secret)\//.test(url.pathname) ? { status: 403 } : undefined);
      api.changes.push({ number: 1, createdAt: nowMs(world), log: [] });
      await tryPoll({ reconcile: true });
      expect(await world.ids(CHANGES)).toHaveLength(3);
      expect(await staleCauses(world)).toContain("acme/43 changes: It answered 403 Forbidden");
      expect(JSON.stringify(await world.signals(OUTSIDER))).not.toContain("secret");
    });

    test("an expired token and an empty listing delete nothing, and show their cause", async () => {
      const { world, source, poll, tryPoll } = await setUp(Vendor, newDatabase(), [
        repository(42, "acme/api", { changes: changes(2) }),
      ]);
      await poll();
      source.token = "another";
      expect((await tryPoll()).counts.requests).toBe(1);
      expect(await staleCauses(world)).toContain("The token was refused");
      source.token = TOKEN;
      source.repositories[0]?.changes.splice(0);
      await tryPoll({ reconcile: true });
      expect(await staleCauses(world)).toContain("It lists no changes");
      source.repositories = [];
      await tryPoll();
      expect([await staleCauses(world), await world.ids(CHANGES)]).toEqual([
        expect.stringContaining("It lists no projects"),
        expect.objectContaining({ length: 2 }),
      ]);
      await poll({ allowDeletions: true });
      expect(await world.ids({ where: [{ field: "name", op: "in", value: ["acme/api", "Change 1"] }] })).toEqual([]);
    });

    test("the daily reconciliation deletes what is gone, and brings back what returns", async () => {
      const [api, web] = [
        repository(42, "acme/api", { changes: changes(3), issues: issues(2) }),
        repository(43, "acme/web", { changes: changes(1) }),
      ];
      const { world, source, poll } = await setUp(Vendor, newDatabase(), [api, web]);
      await poll();
      const all = await world.ids();
      const [change, issue] = [api.changes.pop(), api.issues.pop()];
      source.repositories = [api];
      world.wait(24 * 3600);
      await poll();
      const left = await world.ids({}, CLEARED);
      expect(all.filter((id) => !left.includes(id))).toEqual([
        `acme/42${sign}3`,
        `acme/43${sign}1`,
        "acme/43",
        "acme/42#101",
      ]);
      api.changes.push(change as any);
      api.issues.push(issue as any);
      source.repositories = [api, web];
      await poll({ reconcile: true });
      expect(await world.ids()).toEqual(all);
      await world.rebuild();
    });

    test("a renamed repository keeps one history, its readers, its owner and both names", async () => {
      const repo = repository(42, "acme/api", { changes: changes(2) });
      const config = {
        projects: ["acme/api"],
        project_readers: { "acme/api": ["team:pay"] },
        owners: { "acme/*": "platform", "acme/api": "payments" },
      };
      const { world, poll } = await setUp(Vendor, newDatabase(), [repo], config);
      await poll();
      repo.path = "billing/api";
      repo.changes[0]?.log.push({ action: "merge", at: nowMs(world) });
      await poll();
      const reader = holding("team:pay");
      expect(await world.ids({ ...CHANGES, scope: "payments" }, reader)).toHaveLength(2);
      expect(await world.ids()).toEqual([]);
      for (const path of ["acme/api", "billing/api"]) {
        const found = await Promise.all(
          [path, `${path}${sign}1`, `${path}${sign}2`].map((entity) => world.call("inspect", { entity }, reader)),
        );
        expect(found.map(({ entity }) => entity.id)).toEqual(["acme/42", `acme/42${sign}1`, `acme/42${sign}2`]);
      }
    });

    test("a repository that turns private, or drops out of the token's sight, hides its past", async () => {
      const open = (id: number) => repository(id, `acme/${id}x`, { visibility: "public", changes: changes(1) });
      const [first, second] = [open(1), open(2)];
      const { world, source, poll, tryPoll } = await setUp(Vendor, newDatabase(), [first, second], {
        projects: ["acme/1x", "acme/2x"],
      });
      await poll();
      expect(await world.ids(CHANGES, OUTSIDER)).toHaveLength(2);
      first.visibility = "private";
      source.repositories = [first];
      await tryPoll();
      expect([await world.ids({}, OUTSIDER), (await world.ids(CHANGES)).length]).toEqual([[], 2]);
      expect(await staleCauses(world)).toContain("404");
    });

    test("pipelines of the default branch and deployments count once by hook and poll, and raise Signals", async () => {
      const failing = (count: number) =>
        times(count, (id) => ({ id, at: Date.parse("2026-06-02T09:00:00Z") + id * 60_000, ok: false }));
      const repo = repository(42, "acme/api", {
        pipelines: [...failing(5), { id: 9, at: Date.parse("2026-06-02T10:00:00Z"), ok: true, branch: "topic" }],
        deployments: failing(2),
      });
      const { world, source, poll, hook } = await setUp(Vendor, newDatabase(), [repo]);
      await poll();
      const polled = await world.items("timeline", {
        subject: "acme/api",
        types: ["software.pipeline_finished", "software.deployment_finished"],
      });
      await hook(...source.runHooks(repo));
      expect(polled).toHaveLength(7);
      expect(
        await world.items("timeline", {
          subject: "acme/api",
          types: ["software.pipeline_finished", "software.deployment_finished"],
        }),
      ).toEqual(polled);
      expect((await world.signals()).map(({ type }) => type).sort()).toEqual([
        "software.deployment_failing",
        "software.pipeline_failing",
      ]);
      expect(await world.exported()).not.toContain(PRIVATE_TEXT);
    });
  });

  test("a GitLab issue that turns confidential hides its past, whatever a late hook says, until it is opened again", async () => {
    const issue = { number: 1, createdAt: on("mon 09:00") };
    const repo = repository(42, "acme/api", { issues: [issue] });
    const { world, source, poll, hook } = await setUp(GitLab, newDatabase(), [repo]);
    const early = source.issueHook(repo, issue);
    await poll();
    await hook(
      source.issueHook(repo, { ...issue, confidential: true, updatedAt: on("tue 09:00"), title: "A breach" }),
      early,
    );
    expect([await world.ids(ISSUES), await world.ids(ISSUES, CLEARED)]).toEqual([[], ["acme/42#1"]]);
    Object.assign(issue, { updatedAt: nowMs(world) });
    await poll();
    expect(await world.ids({ ...ISSUES, scope: "acme/api" })).toEqual(["acme/42#1"]);
    expect(await world.ids({ text: "breach" })).toEqual([]);
  });

  test("a moved issue is joined to its successor", async () => {
    const createdAt = on("mon 09:00");
    const [web, api] = [repository(43, "acme/web", { issues: [{ number: 7, createdAt }] }), repository(42, "acme/api")];
    api.issues.push({ number: 1, createdAt, closedAt: on("tue 09:00"), movedTo: globalIssueId(web, 7) });
    const gitlab = await setUp(GitLab, newDatabase(), [api, web]);
    await gitlab.poll();
    const github = await setUp(GitHub, newDatabase(), [api, web]);
    const changes = { new_repository: github.source.repository(web), new_issue: { number: 7 } };
    await github.hook(
      github.source.issueHook(web, { number: 7, createdAt }),
      github.source.issueHook(api, { number: 1, createdAt }, { action: "transferred", changes }),
    );
    for (const { world } of [gitlab, github]) {
      expect(await world.ids({ ...ISSUES, scope: "acme/web" })).toEqual(["acme/42#1", "acme/43#7"]);
      expect(await world.ids({ ...ISSUES, scope: "acme/api" })).toEqual([]);
      expect(await edgesOf(world, "acme/api#1")).toEqual([
        expect.stringMatching(/^identity.same_as . acme\/43#7$/),
        "software.authored_by > acme/user/7",
      ]);
    }
  });
});

test("a public project that keeps its merge requests to members is private, also in its hooks", async () => {
  const repo = repository(42, "acme/api", {
    visibility: "public",
    extra: { merge_requests_access_level: "private", builds_access_level: "disabled" },
  });
  const { world, source, poll, hook } = await setUp(GitLab, newSqlite(), [repo]);
  await poll();
  await hook(...source.hooks(repo, { number: 1, createdAt: nowMs(world) + 1000, log: [] }));
  expect([await world.ids({}, OUTSIDER), await world.ids(CHANGES)]).toEqual([[], ["acme/42!1"]]);
  expect(source.requests.filter(({ url }) => /pipelines|deployments/.test(url.pathname))).toEqual([]);
});

test("the token goes to the configured origin alone", async () => {
  const elsewhere = await started(new GitLab([]));
  const { world, source, poll, tryPoll } = await setUp(GitLab, newSqlite(), [
    repository(1, "acme/a"),
    repository(2, "acme/b"),
  ]);
  for (const path of ["/api/v4/projects", `/${elsewhere.url.slice(5)}/api/v4/projects`]) {
    source.fault = ({ url, query }) =>
      url.pathname === "/api/v4/projects" && !query.page
        ? { body: [], headers: { link: `<${elsewhere.url}${path}?page=1>; rel="next"` } }
        : undefined;
    await (path.startsWith("/api") ? poll() : tryPoll());
  }
  expect(await world.ids()).toEqual(["acme/1", "acme/2"]);
  source.fault = ({ url }) => ({ status: 302, headers: { location: elsewhere.url + url.pathname } });
  await tryPoll();
  expect([await staleCauses(world), elsewhere.requests]).toEqual([expect.stringContaining("redirects"), []]);
});

test("an unreadable time is reported and costs no other row; an odd title is kept", async () => {
  const repo = repository(42, "acme/api", {
    changes: [...changes(2), { number: 3, createdAt: on("mon 10:00"), log: [], title: "a\0b\ud800" }],
  });
  const { world, source, tryPoll } = await setUp(GitLab, newSqlite(), [repo]);
  source.fault = ({ url }) =>
    url.pathname.endsWith("/2/notes")
      ? { body: [{ id: 1, author: { id: 8, username: "x" }, created_at: "last Tuesday" }] }
      : undefined;
  await tryPoll();
  expect([await world.ids(CHANGES), await staleCauses(world)]).toEqual([
    ["acme/42!1", "acme/42!3"],
    expect.stringContaining('"last Tuesday"'),
  ]);
});

test("when another repository takes an old name, the name is its alone", async () => {
  const [first, second] = [repository(1, "acme/api"), repository(2, "acme/api")];
  const { world, source, poll } = await setUp(GitHub, newSqlite(), [first]);
  await poll();
  first.path = "acme/legacy";
  source.repositories.push(second);
  await poll();
  expect(await world.ids({ scope: "acme/api" })).toEqual(["acme/2"]);
});

test("GitHub: both kinds of rate limit are waited out, an idle poll costs no quota, and runs go on past the cap", async () => {
  const pipelines = times(1100, (id) => ({ id, at: on("mon 09:00") + id * 60_000, ok: true }));
  const { world, source, poll, pauses } = await setUp(
    GitHub,
    newSqlite(),
    [repository(42, "acme/api", { pipelines, formerPaths: ["acme/old"] })],
    { projects: ["acme/old"] },
  );
  const refusals = [
    { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.round(Date.now() / 1000) + 600) },
    { "gh-limited-by": "time" },
  ];
  source.fault = () => (refusals.length > 0 ? { status: 403, headers: refusals.shift() as any } : undefined);
  await poll();
  expect(pauses.map((ms) => Math.round(ms / 60_000))).toEqual([10, 1]);
  expect(
    (
      await world.call(
        "observe",
        {
          scope: "acme/api",
          include: ["activity"],
          window: { from: "2026-05-01T00:00:00Z", to: "2026-06-03T00:00:00Z" },
        },
        AGENT,
      )
    ).activity,
  ).toMatchObject([{ count: 1100 }]);
  source.requests.length = 0;
  await poll();
  expect(source.requests.map(({ status }) => status)).toEqual([200, 304, 304, 304, 304]);
});

test.for([
  ["https://github.com", "https://api.github.com"],
  ["https://api.github.com", "https://api.github.com"],
  ["https://acme.ghe.com", "https://api.acme.ghe.com"],
  ["https://git.example.com", "https://git.example.com/api/v3"],
])("the API of %s is %s", ([url = "", base]) => {
  expect(apiBase(url)).toBe(base);
});
