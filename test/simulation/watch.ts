// The model's Signals: each condition is worked out again from all the facts. It imports nothing from the product.
import { keyOf, last, laterInSource, type Model, NOW, type Reader, sourceOf, unique } from "./model.js";

const RULE_READER = { principals: ["role:agent"], clearance: "internal" };
const SPIKE = {
  rule_id: "metric.significant_increase",
  enabled: true,
  severity: "warning",
  applies_to: { metric: "wait" },
  condition: { kind: "spike" },
};

const OUTLAST_ARCHIVING = ["threshold", "relative_change", "event_count"];

const spanOf = (text: string) => Number.parseInt(text, 10) * 60_000;

interface Holding {
  name: string;
  severity: string;
  current?: number;
  /** The subjects whose facts it may rest on. */
  members: string[];
}

export class Watch {
  private holding: Holding[] = [];
  private readonly acks = new Map<string, { severity: string; until: number }>();

  constructor(readonly model: Model) {}

  acknowledge(name: string, severity: string, until: number) {
    this.acks.set(name, { severity, until });
  }

  update(now: number) {
    const keys = unique(
      this.model.facts.flatMap(({ key, data }) => [key, ...(data.target ? [keyOf(data.target)] : [])]),
    );
    const standing = keys.filter((key) => this.lifecycle(key, undefined) !== "deleted");
    this.holding = [SPIKE, ...this.model.rules.values()]
      .filter(({ enabled }) => enabled)

      .flatMap((rule) =>
        standing
          .filter((key) => OUTLAST_ARCHIVING.includes(rule.condition.kind) || !this.hasEnded(key, undefined))
          .flatMap((key) => this.judge(rule, key, now)),
      );
    for (const [name, { severity, until }] of this.acks) {
      const signal = this.holding.find((one) => one.name === name);
      if (!signal || until <= now || (severity === "warning" && signal.severity === "critical")) this.acks.delete(name);
    }
  }

  /** A reader must see a Signal if it may read everything about the subjects concerned, and may otherwise. */
  visibleTo(reader: Reader) {
    return this.holding.map(({ name, current, members }) => ({
      line: `${name} ${current} ${this.acks.has(name) ? "acknowledged" : "open"}`,
      must: this.model.facts.every(
        (fact) => !members.includes(fact.key) || fact.erased || this.model.mayRead(fact, reader),
      ),
    }));
  }

  private lifecycle(key: string, reader: Reader) {
    return this.model.fields(key, reader, NOW).get("lifecycle")?.[0].value;
  }

  private parentsOf(key: string, reader: Reader) {
    const edges = this.model.standing(
      reader,
      NOW,
      (fact) => fact.key === key && fact.data.relation === "software.belongs_to",
    );
    const nameOf = ({ data }: any) => `${keyOf(data.target)} ${data.target.of}`;
    return edges
      .filter(
        (edge) =>
          edge.data.status === "active" &&
          edge === last(edges.filter((one) => nameOf(one) === nameOf(edge) && sourceOf(one) === sourceOf(edge))),
      )
      .map(({ data }) => keyOf(data.target));
  }

  private hasEnded(key: string, reader: Reader) {
    const isOver = (one: string) => ["archived", "deleted"].includes(this.lifecycle(one, reader));
    const parents = key.startsWith("software.change") ? this.parentsOf(key, reader) : [];
    return isOver(key) || (parents.length > 0 && parents.every(isOver));
  }

  /** Each size of the event is a check, which `result` fails or passes. */
  private redChecks(events: any[], { in_a_row, for: span }: any, now: number) {
    return [0, 1].filter((size) => {
      const runs = events.filter(({ data }) => data.attributes.size === size).sort(laterInSource);
      const failures = runs
        .slice(runs.findLastIndex(({ data }) => data.attributes.result === "success") + 1)
        .filter(({ data }) => data.attributes.result === "failure");
      return failures.length >= in_a_row || failures[0]?.at + spanOf(span) <= now;
    });
  }

  private covered(key: string) {
    const edges = this.model.standing(RULE_READER, NOW, ({ data }) => data.relation === "software.belongs_to");
    const stands = (from: string, to: string) => {
      const same = edges.filter((edge) => edge.key === from && keyOf(edge.data.target) === to);
      return unique(same.map(sourceOf)).some(
        (source) => last(same.filter((edge) => sourceOf(edge) === source)).data.status === "active",
      );
    };
    const members = [key];
    for (const member of members)
      members.push(
        ...unique(edges.map((edge) => edge.key)).filter((from) => !members.includes(from) && stands(from, member)),
      );
    return members;
  }

  private judge({ rule_id, severity, applies_to, condition }: any, key: string, now: number): Holding[] {
    const reader = applies_to.roll_up_to && RULE_READER;
    const members = reader ? this.covered(key) : [key];
    const hasEarlierPeer = () =>
      members.some(
        (other) => other.startsWith(applies_to.roll_up_to) && other < key && this.covered(other).includes(key),
      );
    if (reader && (!key.startsWith(applies_to.roll_up_to) || hasEarlierPeer())) return [];
    const found = (unit?: string, current?: number) => [
      {
        name: `${rule_id} ${key} ${unit}`,
        severity,
        current,
        members: [...members, ...this.parentsOf(key, undefined)],
      },
    ];

    if (applies_to.metric === "turnaround") {
      const run = this.model.runs(key, undefined).findLast(({ isDone }) => isDone);
      return run?.seconds > condition.value ? found("second", run.seconds) : [];
    }
    const facts = members.flatMap((member) => this.model.about(member, reader, NOW));
    if (applies_to.metric) {
      return ["hour", "minute"].flatMap((unit) => {
        const samples = facts
          .filter(({ data }) => data.unit === unit)
          .sort(laterInSource)
          .reverse()
          .map(({ data }) => data);
        return this.holdsOnSamples(condition, samples) ? found(unit, samples[0].value) : [];
      });
    }
    const events = facts.filter(({ data }) => data.type !== undefined && data.type === condition.event);
    if (condition.kind === "failing")
      return this.redChecks(events, condition, now).flatMap((size) => found(`size ${size}`));
    const since = (member: string) =>
      condition.kind === "overdue"
        ? this.model.runs(member, reader).find(({ isOpen }) => isOpen)?.at
        : this.inStateSince(member, reader);
    const holds = {
      event_count: () =>
        events.filter(
          ({ at, data }) => at > now - spanOf(condition.within) && (!condition.where || data.attributes.size === 1),
        ).length >= condition.at_least,
      absence: () => events.length > 0 && events.every(({ at }) => at + spanOf(condition.for) <= now),
      running: () =>
        members.some(
          (member) => since(member) + spanOf(condition.for) <= now && !(reader && this.hasEnded(member, reader)),
        ),
    };
    return (holds[condition.kind as "absence"] ?? holds.running)() ? found() : [];
  }

  private holdsOnSamples({ kind, value, threshold_percent, for_samples }: any, samples: any[]) {
    const values = samples.map((sample) => sample.value);
    if (kind === "spike")
      return samples[0]?.aggregation && values.length > 1 && values[0] >= 2 * Math.max(...values.slice(1, 31));
    const passes = (n: number) =>
      kind === "threshold" ? values[n] > value : values[n] >= values[n + 1] * (1 + threshold_percent / 100);
    return Array.from({ length: for_samples }, (_, n) => n).every(passes);
  }

  /** Looks at the entity as it was at each earlier instant, for as long as the state was `open`. */
  private inStateSince(key: string, reader: Reader) {
    const instants = unique(
      this.model.about(key, reader, NOW).flatMap(({ at, data }) => (data.field === "s" ? [at] : [])),
    ).sort((a, b) => b - a);
    const other = instants.findIndex(
      (at) => this.model.fields(key, reader, { ...NOW, at }).get("state.s")?.[0].value !== "open",
    );
    return (other < 0 ? instants : instants.slice(0, other)).at(-1);
  }
}
