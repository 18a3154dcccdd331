import { describe, expect, test } from "vitest";
import { Server } from "../../../src/client/server.js";
import { producerFor } from "../../../src/connectors/connection.js";
import { connect, edgesOf, on, started, waitsIn } from "../../support/connectors.js";
import { onBothDatabases } from "../../support/databases.js";
import { times } from "../../support/facts.js";
import { serve } from "../../support/http.js";
import { type Random, seeded } from "../../support/random.js";
import { AUTHOR, COLLEAGUE, type Delivery, repository } from "../../support/stand-ins/forge.js";
import { GitHub } from "../../support/stand-ins/github.js";
import { GitLab } from "../../support/stand-ins/gitlab.js";
import { Jira } from "../../support/stand-ins/jira.js";
import { AGENT, CLEARED, holding, World } from "../../support/world.js";

const SEEDS = Number(process.env.RACE_SEEDS ?? 3);
const createdAt = on("mon 09:00");
const hour = (count: number) => createdAt + count * 3_600_000;

/** One item's life: the source as it ends up, and every hook in order. */
type Life = (random: Random) => Promise<{ source: GitLab | GitHub | Jira; hooks: Delivery[]; item: string }>;

const changeAt =
  (Vendor: typeof GitLab | typeof GitHub, sign: string): Life =>
  async (random) => {
    const turns = [["comment"], ["approve"], ["retitle"], ["draft", "ready"], ["close", "reopen"]];
    const actions = [...times(5, () => random.pick(turns)).flat(), ...random.pick([[], ["merge"], ["close"]])];
    const log = actions.map((action, n) => ({
      action,
      at: hour(n + 1),
      by: action === "comment" || action === "approve" ? COLLEAGUE : AUTHOR,
      title: `ENG-${n} Title`,
    }));
    const change: any = { number: 1, createdAt, log };
    const repo = repository(42, "acme/api", { changes: [change], visibility: random.pick(["public", "private"]) });
    const source = await started(new Vendor([repo]));
    return { source, hooks: source.hooks(repo, change), item: `acme/42${sign}1` };
  };

const gitlabIssue: Life = async (random) => {
  const states = times(8, (n) => ({
    number: 1,
    createdAt,
    updatedAt: hour(n),
    title: `Title ${n}`,
    confidential: random.chance(0.5),
    assignee: random.pick([AUTHOR, COLLEAGUE, undefined]),
    closedAt: n > 0 && random.chance(0.3) ? hour(n) : undefined,
  }));
  const repo = repository(42, "acme/api", { issues: states.slice(-1) });
  const source = await started(new GitLab([repo]));
  return { source, hooks: states.map((state) => source.issueHook(repo, state)), item: "acme/42#1" };
};

const jiraIssue: Life = async (random) => {
  const log = times(6, (n) => ({ at: hour(n + 1), status: ["In Arbeit", "Prüfung", "Fertig"][n % 3] }));
  const levels = times(7, () => random.chance(0.5));
  const issue = { id: 1, key: "ENG-1", createdAt, log, security: levels.at(-1) };
  const source = await started(new Jira(["ENG"], [issue]));
  return {
    source,
    hooks: levels.map((security, n) => source.hooks({ ...issue, security })[n] as Delivery),
    item: "acme/1",
  };
};

/**
 * What each kind of reader can learn of an item: its name, state, edges, history and waits. Past assignees are left out,
 * because most hooks do not date them.
 */
function answersAbout(world: World, item: string) {
  const answersFor = async (reader: any) => {
    const { entity, state, error } = await world.attempt("inspect", { entity: item }, reader);
    if (error) return error.code;
    const history = (await world.items("timeline", { subject: item }, reader))
      .filter(({ data }) => data.type?.startsWith("software.") || (data.field && data.field !== "software.assignee"))
      .map(({ occurred_at, data }) => `${occurred_at} ${data.type ?? `${data.field}=${data.value}`}`);
    const values = state.map(({ field, value }: any) => [field, value]);
    return [
      entity.name,
      entity.lifecycle,
      values,
      await edgesOf(world, item, reader),
      history.sort(),
      await waitsIn(world, item, reader),
    ];
  };
  return Promise.all([holding("colleague"), AGENT, CLEARED].map(answersFor));
}

onBothDatabases((newDatabase) => {
  describe.for([
    ["a GitLab issue", gitlabIssue],
    ["a Jira issue", jiraIssue],
    ["a merge request", changeAt(GitLab, "!")],
    ["a pull request", changeAt(GitHub, "#")],
  ] as const)("%s", ([, life]) => {
    test.for(times(SEEDS, (n) => n + 1))(
      "hooks at once and out of order, beside a poll, end as in order: seed %i",
      async (seed) => {
        const random = seeded(seed);
        const { source, hooks, item } = await life(random);
        const [ordered, raced] = await Promise.all([World.open(newDatabase()), World.open(newDatabase())]);
        const inOrder = connect(ordered, source);
        await inOrder.hook(...hooks);
        await inOrder.poll();

        // Two servers take the hooks, some of them twice, and every other poll writes over HTTP.
        const servers = [connect(raced, source), connect(raced, source)];
        const sink = new Server({ url: (await serve(raced)).url, key: "key" });
        const producer = producerFor({ name: "acme", type: inOrder.settings.type }, sink, () => raced.now);
        const tasks = [
          () => connect(raced, source).poll(seed % 2 ? { producer } : {}),
          ...[...hooks, random.pick(hooks), random.pick(hooks)].map((hook) => () => random.pick(servers).hook(hook)),
        ];
        const waves = tasks.map((task) => ({ task, order: random.next() })).sort((a, b) => a.order - b.order);
        while (waves.length > 0) await Promise.all(waves.splice(0, 2 + random.below(8)).map(({ task }) => task()));

        const expected = await answersAbout(ordered, item);
        expect(expected[2]).toHaveLength(6);
        expect(await answersAbout(raced, item)).toEqual(expected);
      },
    );
  });

  test("sixty hooks of one project at once are all stored", async () => {
    const repo = repository(42, "acme/api");
    const [world, source] = await Promise.all([World.open(newDatabase()), started(new GitLab([repo]))]);
    const { hook } = connect(world, source);
    await Promise.all(times(60, (n) => hook(...source.hooks(repo, { number: n + 1, createdAt: hour(n), log: [] }))));
    expect(await world.ids({ type: "software.change" })).toHaveLength(60);
  });

  test("a change with more facts than a commit holds is stored whole", async () => {
    const log = times(1100, (n) => ({ action: "comment", at: hour(1) + n * 1000, by: COLLEAGUE }));
    const repo = repository(42, "acme/api", { changes: [{ number: 1, createdAt, log }] });
    const [world, source] = await Promise.all([World.open(newDatabase()), started(new GitLab([repo]))]);
    const { poll } = connect(world, source);
    await poll();
    expect((await world.exported()).match(/software\.review_completed/g)).toHaveLength(1100);
    expect((await poll({ reconcile: true })).counts).toMatchObject({ items: 0, facts: 0 });
  });
});
