import { expect } from "vitest";
import type { Caller } from "../../src/index.js";
import { accessChanged, correction, entity, event, relation, rule, sample, state, times } from "../support/facts.js";
import { type Random, seeded } from "../support/random.js";
import { AGENT, type World } from "../support/world.js";
import { checkPast, checkToday, nameOf, READERS, SUBJECTS } from "./checks.js";
import { Model } from "./model.js";
import { Sources } from "./sources.js";
import { Watch } from "./watch.js";

const MINUTE_MS = 60_000;
const SOURCES = [
  { system: "gitlab", instance: "one" },
  { system: "gitlab", instance: "two" },
  { system: "jira", instance: "one" },
];
const POLICIES = [{ classification: "public" }, { classification: "restricted" }, { allow: ["p"] }, { allow: ["q"] }];
const SETTINGS = [
  {},
  { precedence: [{ field: "*", sources: ["jira"] }] },
  {
    precedence: [
      { field: "attributes.x", sources: ["gitlab/two", "jira"] },
      { field: "state.*", sources: ["gitlab"] },
    ],
    default_access: { classification: "public" },
  },
  { default_access: { allow: ["q"] } },
];

const MEASURES = [
  { metric: "turnaround", unit: "second" as const, start: ["asked"], stop: ["answered"], cancel: ["dropped"] },
];

const outcomeOf = (work: Promise<unknown>) => work.catch((error) => error.code ?? Promise.reject(error));

/** Does random things to a runtime and to the model alike. */
class Simulation {
  readonly model = new Model();
  readonly watch = new Watch(this.model);
  private readonly sources = new Sources();
  private readonly sent: any[] = [];
  private count = 0;

  constructor(
    private readonly world: World,
    private readonly random: Random,
  ) {}

  get now() {
    return this.world.now / 1000;
  }

  /** Late and often tied, so that sequences and the order of receipt matter. */
  private envelope(source = this.random.pick(SOURCES)) {
    const { pick, below, chance } = this.random;
    return {
      observation_id: `f${this.count++}`,
      occurred_at: new Date(this.now - MINUTE_MS * pick([0, 0, 1, 2, below(60)])).toISOString(),
      source: { ...source, sequence: pick([undefined, 1, 2]) },
      access: chance(0.4) ? pick(POLICIES) : undefined,
      labels: chance(0.3) ? { container: pick(["r1", "r2"]) } : undefined,
    };
  }

  private report(source?: (typeof SOURCES)[number]) {
    const { pick, below } = this.random;
    const lifecycle = pick([undefined, undefined, undefined, undefined, "active", "archived", "deleted"]);
    const attributes = pick([undefined, { x: below(3) }, { x: null }, { y: below(3), z: 1 }]);
    return entity(pick(SUBJECTS), { name: pick([undefined, "A", "B"]), lifecycle, attributes }, this.envelope(source));
  }

  private anyFact() {
    const { pick, below, chance } = this.random;
    const [subject, earlier] = [pick(SUBJECTS), pick(this.sent.slice(-25))];
    const unique = () => Number(`${1 + below(9)}.${this.count}1`);
    const makers = [
      () => this.report(),
      () => this.report(),
      () =>
        relation(subject, pick(["software.belongs_to", "software.depends_on"]), pick(SUBJECTS), {
          status: pick(["active", "active", "inactive"]),
          ...this.envelope(),
        }),
      () => state(subject, pick(["s", "t"]), pick([undefined, "open", "done"]), this.envelope()),
      ...times(
        2,
        () => () =>
          event(subject, pick(["asked", "asked", "answered", "dropped"]), {
            details: {
              actor: pick([undefined, pick(SUBJECTS)]),
              attributes: { size: below(2), result: pick(["failure", "failure", "success", "cancelled"]) },
            },
            ...this.envelope(),
          }),
      ),
      ...times(
        3,
        () => () =>
          sample(subject, unique(), {
            unit: pick(["hour", "hour", "minute"]),
            aggregation: pick([undefined, "sum"]),
            ...this.envelope(),
          }),
      ),
      () =>
        earlier &&
        (chance(0.8) ? { ...earlier, observed_at: new Date(this.now).toISOString() } : { ...earlier, confidence: 0.5 }),
      () => earlier && correction(earlier, { ...this.envelope(), ...(chance(0.3) && { subject }) }),
      () => chance(0.6) && accessChanged(subject, pick([null, null, ...POLICIES]), this.envelope()),
    ];
    return pick(makers)() || this.report();
  }

  private async send(facts: any[], syncId?: string) {
    const results: any[] = await this.world.runtime.ingest(AGENT, facts, syncId);
    expect(results.map(({ status, error }) => error?.code ?? status)).toEqual(
      facts.map((fact) => this.model.submit(fact, this.now, syncId)),
    );
    for (const [index, { source }] of facts.entries()) if (!results[index].error) this.sources.hear(source, this.now);
    this.sent.push(...facts.filter((_, index) => results[index].status === "accepted"));
  }

  private async sync() {
    const { pick, below, chance } = this.random;
    const { runtime } = this.world;
    const open = [...this.model.syncs.values()].filter(({ status }) => status === "open");
    if (open.length === 0 || (open.length < 3 && chance(0.3))) {
      const scope = pick([undefined, undefined, { types: ["software.change"] }, { id_prefix: "a" }]);
      const start = {
        tenant_id: "default",
        sync_id: `s${this.count++}`,
        mode: "snapshot" as const,
        source: pick(SOURCES),
        authoritative_deletion: chance(0.9),
        scope,
      };
      this.model.startSync(start, this.now);
      return runtime.startSync(AGENT, start);
    }
    const sync = pick(open);
    if (chance(0.4)) {
      const reported = this.sent.filter(
        ({ kind, source }) =>
          kind === "entity.observed" &&
          source.instance === sync.source.instance &&
          source.system === sync.source.system,
      );
      sync.activeAt = this.now;
      return this.send(
        times(
          1 + below(2),
          () => (chance(0.6) && pick(reported)) || this.report(chance(0.9) ? sync.source : undefined),
        ),
        sync.sync_id,
      );
    }
    if (chance(0.1)) {
      sync.status = "aborted";
      return runtime.abortSync(AGENT, sync.sync_id);
    }
    const record_count = sync.members.size + Number(chance(0.1));
    const deleted = runtime
      .completeSync(AGENT, sync.sync_id, { record_count })
      .then((done) => done.deleted_entity_count);
    expect(await outcomeOf(deleted)).toBe(this.model.completeSync(sync.sync_id, record_count, this.now));
  }

  private async editRule() {
    const { pick, below, chance } = this.random;
    const rule_id = pick(["one", "two", "three", "four"]);
    if (chance(0.2) && this.model.rules.delete(rule_id)) return this.world.runtime.deleteRule(AGENT, rule_id);
    const [span, for_samples] = [`${3 + below(20)}m`, pick([1, 1, 2])];
    const rolledUp = () => (chance(0.4) ? { roll_up_to: "software.repository" } : {});
    const [condition, applies_to] = pick([
      [
        { kind: "threshold", operator: "gt", value: 2 + below(5), for_samples },
        { metric: "wait", ...rolledUp() },
      ],
      [{ kind: "relative_change", direction: "increase", threshold_percent: 20, for_samples }, { metric: "wait" }],
      [{ kind: "threshold", operator: "gt", value: 100, for_samples: 1 }, { metric: "turnaround" }],
      [{ kind: "state_duration", field: "s", in: ["open"], for: span }, rolledUp()],
      [
        {
          kind: "event_count",
          event: "asked",
          where: pick([undefined, { size: 1 }]),
          at_least: 1 + below(2),
          within: span,
        },
        rolledUp(),
      ],
      ...times(2, () => [
        { kind: "failing", event: "asked", check_by: ["size"], in_a_row: for_samples, for: span, clock: "wall" },
        {},
      ]),
      [{ kind: "absence", event: "answered", for: span }, rolledUp()],
      [{ kind: "overdue", measure: "turnaround", for: span }, rolledUp()],
    ]) as [object, object];
    const edited = rule(condition, {
      rule_id,
      applies_to,
      enabled: chance(0.9),
      severity: pick(["warning", "critical"]),
    });
    this.model.rules.set(rule_id, edited);
    await this.world.runtime.putRule(AGENT, edited);
  }

  private async acknowledge() {
    const { pick, chance } = this.random;
    const [caller] = READERS as [Caller];
    const signal = pick((await this.world.signals(caller)).filter(({ status }) => status !== "resolved"));
    if (!signal) return;
    const minutes = chance(0.5) ? 5 : undefined;
    await this.world.runtime.acknowledge(caller, signal.signal_id, { until: minutes ? `${minutes}m` : undefined });
    this.watch.acknowledge(
      nameOf(signal),
      signal.severity,
      minutes ? this.now + minutes * MINUTE_MS : Number.POSITIVE_INFINITY,
    );
  }

  private async heartbeat() {
    const { pick, below } = this.random;
    const [source, minutes, error] = [pick(SOURCES), 2 + below(8), pick([undefined, undefined, "token expired"])];
    this.sources.beat(source, this.now, minutes, error);
    await this.world.runtime.heartbeat(AGENT, { source, expect_every: `${minutes}m`, error });
  }

  async checkSources() {
    const stale = (await this.world.signals(READERS[0])).flatMap(({ type, status, subject }) =>
      type === "sensus.source_stale" && status !== "resolved" ? [subject.id] : [],
    );
    for (const { id, isStale } of this.sources.verdicts(this.now, this.model.settings))
      expect(stale.includes(id), id).toBe(isStale);
  }

  private async erase() {
    const { pick, chance } = this.random;
    const erasure =
      chance(0.25) || this.sent.length === 0
        ? { subject: pick(SUBJECTS) }
        : { observation_id: pick(this.sent).observation_id };
    expect((await this.world.runtime.erase(AGENT, erasure)).erased).toBe(this.model.erase(erasure));
  }

  private async sleepADay() {
    this.world.wait(this.random.pick([20, 25]) * 3600);
    await this.world.runtime.settle("default");
    for (const sync of this.model.syncs.values()) {
      if (sync.status === "open" && this.now - sync.activeAt >= 24 * 60 * MINUTE_MS) sync.status = "aborted";
      expect((await this.world.runtime.getSync(AGENT, sync.sync_id)).status).toBe(sync.status);
    }
  }

  /** The clock is a month ahead for a moment, in which timers fire and a source may be heard, and is then put right. */
  private async jumpClock() {
    const { world } = this;
    const month = 30 * 24 * 3600;
    world.wait(month);
    await world.runtime.settle("default");
    this.watch.update(this.now);
    for (const sync of this.model.syncs.values()) if (sync.status === "open") sync.status = "aborted";
    const source = this.random.pick(SOURCES);
    await world.runtime.heartbeat(AGENT, { source, expect_every: "5m" });
    world.wait(-month);
    this.sources.beat(source, this.now, 5);
    this.model.receiptsAhead = true;
  }

  step(mayJump: boolean) {
    const { pick, below } = this.random;
    const moves: [number, () => Promise<unknown>][] = [
      [40, () => this.send(times(1 + below(4), () => this.anyFact()))],
      [36, () => this.sync()],
      [10, () => this.editRule()],
      [6, () => this.acknowledge()],
      [5, () => this.erase()],
      [4, () => this.heartbeat()],
      [
        4,
        () =>
          this.world.runtime.putSettings(
            AGENT,
            Object.assign(this.model, { settings: { ...pick(SETTINGS), measures: MEASURES } }).settings,
          ),
      ],
      [3, () => this.world.restart()],
      [3, () => this.world.rebuild()],
      [1, () => this.sleepADay()],
      [mayJump ? 8 : 0, () => this.jumpClock()],
    ];
    return pick(moves.flatMap(([weight, move]) => times(weight, () => move)))();
  }
}

/** Throws at the first step after which the runtime and the model disagree. */
export async function simulate(world: World, seed: number, steps: number) {
  const random = seeded(seed);
  const simulation = new Simulation(world, random);
  const past: number[] = [];
  await world.runtime.putSettings(AGENT, { measures: MEASURES });
  const passTime = async () => {
    await world.runtime.settle("default");
    simulation.watch.update(simulation.now);
  };
  for (let step = 0; step < steps; step++) {
    world.wait(60);
    try {
      await passTime();
      // Times of receipt stay ahead after a jump, which leaves little of the past to check, so jumps come late.
      await simulation.step(step > 0.8 * steps);
      await passTime();
      await simulation.checkSources();
      past.push(simulation.now + MINUTE_MS / 2);
      const moment = () => (random.chance(0.3) ? Number.POSITIVE_INFINITY : random.pick(past.slice(-30)));
      for (const caller of READERS) {
        await checkToday(world, simulation.watch, caller);
        if (!simulation.model.receiptsAhead)
          await checkPast(world, simulation.model, caller, random.pick(SUBJECTS), { at: moment(), knownAt: moment() });
      }
    } catch (error) {
      throw Object.assign(error as Error, { message: `Seed ${seed}, step ${step}: ${(error as Error).message}` });
    }
  }
  return simulation.model;
}
