import { expect, test } from "vitest";
import { newSqlite, onBothDatabases } from "../support/databases.js";
import {
  at,
  belongsTo,
  botStatus,
  change,
  correction,
  dated,
  entity,
  event,
  ownedBy,
  person,
  RESTRICTED,
  repository,
  rule,
  state,
  team,
  times,
} from "../support/facts.js";
import { seeded } from "../support/random.js";
import { AGENT, CLEARED, World } from "../support/world.js";

const [api, pr] = [repository("api"), change("pr")];
const by = (id: string, more: object = {}) => ({ actor: person(id), ...more });
const reviewBy = (id: string, verdict?: string) => ["review_completed", by(id, { attributes: { verdict } })];
const check = (result: string, commit: string, workflow = "CI") => [
  "pipeline_finished",
  { attributes: { result, commit, workflow } },
];

const STEPS: Record<string, any[]> = {
  open: ["change_opened", by("ana")],
  ready: ["review_requested", by("ana")],
  draft: ["change_drafted"],
  close: ["change_closed"],
  reopen: ["change_reopened"],
  merge: ["change_merged"],
  reply: ["author_replied", by("ana")],
  push: ["change_pushed", by("ana", { attributes: { commit: "2" } })],
  ask: ["reviewer_requested", { object: person("bo") }],
  dismiss: ["review_dismissed", { object: person("bo") }],
  comment: reviewBy("bo"),
  approve: reviewBy("bo", "approved"),
  object: reviewBy("bo", "changes_requested"),
  "other-comment": reviewBy("cy", "commented"),
  "other-object": reviewBy("cy", "changes_requested"),
  "own-comment": reviewBy("ana"),
  "bot-comment": reviewBy("bot"),
  fail: check("failure", "2"),
  pass: check("success", "2"),
  "other-pass": check("success", "2", "Lint"),
  "old-fail": check("failure", "1"),
};

/** The steps of a story an hour apart, from the tests' first morning. */
function story(subject: object, words: string, options: object = {}) {
  return words
    .split(" ")
    .map((word, index) =>
      event(subject, `software.${STEPS[word]?.[0]}`, { minute: 60 * index, details: STEPS[word]?.[1], ...options }),
    );
}

async function turnOf(world: World, subject: object, args: object = {}, caller = AGENT) {
  return (await world.call("inspect", { entity: subject, ...args }, caller)).state.find(
    ({ field }: any) => field === "software.turn",
  );
}

const TURNS = {
  open: undefined,
  "open ready": "reviewers",
  "ready comment": "author",
  "ready object": "author",
  "ready own-comment bot-comment": "reviewers",
  "ready comment reply": "reviewers",
  "ready object push": "reviewers",
  "ready comment ask": "reviewers",
  "ready approve": "merger",
  "ready approve other-comment": "merger",
  "ready approve comment reply push": "merger",
  "ready approve other-object": "author",
  "ready other-object approve": "author",
  "ready other-object push approve": "reviewers",
  "ready object approve": "merger",
  "ready approve ask": "reviewers",
  "ready approve dismiss": "reviewers",
  "ready push fail": "author",
  "ready push old-fail": "reviewers",
  "ready push fail other-pass": "author",
  "ready push fail pass": "reviewers",
  "ready push comment fail pass": "author",
  "ready push approve fail": "author",
  "ready push approve fail pass": "merger",
  "ready draft ask reply": undefined,
  "open approve ready": "merger",
  "ready close": undefined,
  "ready comment close reopen": "reviewers",
  "ready draft close reopen": undefined,
  "ready approve merge reply": undefined,
};

onBothDatabases((newDatabase) => {
  test("each story gives its turn, and each turn its kind of stuck change", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      botStatus(person("bot"), true),
      Object.keys(TURNS).map((words) => story(change(words), words)),
    );
    await world.runtime.settle("default");
    const found: Record<string, unknown> = {};
    for (const words of Object.keys(TURNS)) found[words] = (await turnOf(world, change(words)))?.value;
    expect(found).toEqual(TURNS);
    const kinds = {
      reviewers: "software.review_overdue",
      author: "software.revision_overdue",
      merger: "software.merge_overdue",
    };
    const stuck = (await world.items("query", { resource: "signal" })).map(({ subject, type }) => [subject.id, type]);
    expect(Object.fromEntries(stuck)).toEqual(
      Object.fromEntries(
        Object.entries(TURNS).flatMap(([words, turn]) => (turn ? [[words, kinds[turn as "author"]]] : [])),
      ),
    );
  });

  test("the turn rests on what the reader may see, has a past, and follows corrections", async () => {
    const world = await World.open(newDatabase());
    const [ready, comment, approval] = story(pr, "ready comment approve");
    await world.send(ready, { ...comment, ...RESTRICTED });
    expect([await turnOf(world, pr), await turnOf(world, pr, {}, CLEARED)]).toMatchObject([
      { value: "reviewers", occurred_at: at(0) },
      { value: "author", occurred_at: at(60) },
    ]);
    await world.send(approval);
    const known_at = (await world.call("observe")).meta.watermark;
    await world.send(correction(approval));
    const values = [{}, { known_at }, { known_at, at: at(90) }].map(
      async (args) => (await turnOf(world, pr, args)).value,
    );
    expect(await Promise.all(values)).toEqual(["reviewers", "merger", "reviewers"]);
  });

  test("every wait for a review counts, with its round, and so do the other stages", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      story(pr, "ready push push comment push reply approve reply reply merge"),
      story(change("approved draft"), "open approve ready"),
    );
    const rows = async (metric: string, args: object = {}) =>
      (
        await world.call("compare", {
          metric: `software.${metric}`,
          scope: pr,
          current: "40d",
          baseline: "50d..40d",
          ...args,
        })
      ).results.map(({ group, current }: any) => [...Object.values(group), current].join(" "));
    expect(await rows("review_wait_time", { group_by: ["round"], scope: undefined })).toEqual(["first 3", "later 1"]);
    expect(await rows("review_wait_time", { filters: { round: "later" } })).toEqual(["1"]);
    expect([await rows("author_turn_time"), await rows("approval_to_merge_time"), await rows("time_to_merge")]).toEqual(
      [["1"], ["3"], ["9"]],
    );
    await world.putRule(
      rule(
        { kind: "threshold", operator: "gt", value: 2 },
        { applies_to: { metric: "software.review_wait_time", dimensions: { round: "first" } } },
      ),
    );
    expect(await world.openTitles()).toContainEqual(expect.stringContaining("hours, above"));
  });

  test("inspect gives a change's turn, verdicts, checks and stages, and each measure of its team and repository", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      entity(api),
      ownedBy(api, team("payments")),
      belongsTo(pr, api),
      ["ana", "bo", "cy"].map((id) => entity(person(id), { attributes: { key: `@${id}` } })),
      story(pr, "open ready other-object push fail pass approve"),
    );
    expect((await world.call("inspect", { entity: pr })).review).toEqual({
      author: "@ana",
      turn: "reviewers",
      waiting_on: ["@cy"],
      reviewers: [
        { reviewer: "@cy", verdict: "changes_requested", at: at(120) },
        { reviewer: "@bo", verdict: "approved", at: at(360) },
      ],
      checks: [{ workflow: "CI", result: "success", at: at(300) }],
      working_hours: { draft: 1, first_review: 1, author: 2, later_reviews: 524 },
    });
    for (const entity of ["payments", api]) {
      const { review_wait, measures, measure_windows } = await world.call("inspect", { entity });
      expect(review_wait).toMatchObject({ usual: 1, usual_reviews: 1 });
      expect(measures).toMatchObject([
        { metric: "software.time_to_merge", usual: 527, usual_count: 0 },
        { metric: "software.author_turn_time", usual: 1, usual_count: 2 },
        { metric: "software.open_changes", recent: 1, usual: 0 },
      ]);
      expect(measure_windows.recent).toMatch(/^2026-05-20T00:00:00.000Z\.\.2026-06-03T09/);
    }
  });

  test("a level counts what is open at the end of each day, however long ago it was last heard of", async () => {
    const world = await World.open(newDatabase());
    const item = (id: string) => ({ type: "software.work_item", id });
    const life = (id: string, opened: string, merged?: string) => [
      belongsTo(change(id), api, dated(opened)),
      event(change(id), "software.change_opened", dated(opened)),
      ...(merged ? [event(change(id), "software.change_merged", dated(merged))] : []),
    ];
    await world.send(
      ownedBy(api, team("payments")),
      life("dormant", "01-05T09:00"),
      life("done", "01-05T09:00", "01-06T09:00"),
      life("merged", "05-20T09:00", "06-02T09:00"),
      life("new", "06-01T09:00"),
      life("newer", "06-03T08:00"),
      ["todo", "in_progress", "done"].map((stage) => state(item(stage), "software.lifecycle_stage", stage)),
    );
    const { buckets } = await world.call("compare", {
      metric: "software.open_changes",
      scope: "payments",
      current: "2026-06-01T00:00:00Z",
      baseline: "2026-05-31T00:00:00Z..2026-06-01T00:00:00Z",
      bucket: "1d",
    });
    expect(buckets.map(({ value }: any) => value)).toEqual([2, 3, 2, 3]);
    const items = await world.call("compare", {
      metric: "software.open_work_items",
      current: "1h",
      baseline: "60d..50d",
    });
    expect(items.results).toMatchObject([{ current: 2, baseline: 0, unit: "count" }]);
    await world.putRule(
      rule(
        { kind: "threshold", operator: "gt", value: 2 },
        { applies_to: { metric: "software.open_changes", roll_up_to: "organization.team" } },
      ),
    );
    const warnings = async () => (await world.openTitles()).filter((title) => title.startsWith("warning"));
    expect(await warnings()).toEqual([expect.stringContaining("open changes is")]);
    await world.send(entity(change("dormant"), { lifecycle: "deleted" }));
    expect(await warnings()).toEqual([]);
  });

  test("a run's duration and a red check's recovery are measures, and users can define such", async () => {
    const world = await World.open(newDatabase());
    const run = (subject: object, hour: number, workflow: string, result: string) =>
      event(subject, "software.pipeline_finished", {
        minute: 60 * hour,
        details: { attributes: { workflow, result, duration_seconds: 100 * hour } },
      });
    await world.send(
      run(api, 1, "CI", "failure"),
      run(api, 2, "Lint", "success"),
      run(api, 3, "CI", "failure"),
      run(api, 6, "CI", "success"),
      run(pr, 1, "CI", "failure"),
      run(pr, 2, "CI", "success"),
    );
    const results = async (metric: string, args: object = {}) =>
      (await world.call("compare", { metric, current: "40d", baseline: "50d..40d", ...args })).results;
    expect(await results("software.time_to_recover")).toMatchObject([{ current: 5, current_sample_count: 1 }]);
    expect(await results("software.pipeline_duration", { aggregation: "max", group_by: ["workflow"] })).toMatchObject([
      { group: { workflow: "CI" }, current: 600 },
      { group: { workflow: "Lint" }, current: 200 },
    ]);
    await world.runtime.putSettings(AGENT, {
      measures: [
        {
          kind: "value",
          metric: "lost",
          unit: "second",
          event: "software.pipeline_finished",
          attribute: "duration_seconds",
          where: { result: "failure" },
        },
      ],
    });
    expect(await results("lost", { aggregation: "sum" })).toMatchObject([{ current: 500 }]);
  });
});

test.for([1, 2, 3])(
  "the turn does not depend on the order of arrival, even within one instant (seed %i)",
  async (seed) => {
    const { pick, below, next } = seeded(seed);
    const subjects = times(25, (n) => change(`c${n}`));
    const facts = subjects.flatMap((subject) => [
      ...story(subject, "ready"),
      ...times(8, () =>
        story(subject, pick(Object.keys(STEPS).filter((word) => word !== "merge")), { minute: below(4) }),
      ).flat(),
    ]);
    const answers = [];
    for (const order of [
      facts,
      facts
        .map((fact) => [next(), fact] as const)
        .sort(([a], [b]) => a - b)
        .map(([, fact]) => fact),
    ]) {
      const world = await World.open(newSqlite());
      for (let from = 0; from < order.length; from += 7) await world.send(order.slice(from, from + 7));
      const turns = await Promise.all(subjects.map((subject) => turnOf(world, subject)));
      answers.push([turns.map((turn) => turn && `${turn.value} ${turn.occurred_at}`), await world.openTitles()]);
    }
    expect(new Set(answers[0]?.[0]).size).toBeGreaterThan(3);
    expect(answers[1]).toEqual(answers[0]);
  },
);
