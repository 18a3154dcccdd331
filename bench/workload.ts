import { type Random, seeded } from "../test/support/random.js";

export const METRIC = "software.build_minutes";
/** The tools are asked about the first so many. */
export const TEAMS_ASKED = 20;
export const START = Date.parse("2026-01-01T00:00:00Z");

/** Holds for about one sample in fifty, so that ingest pays for judging and for Signals that open and resolve. */
export const RULE = {
  rule_id: "slow-build",
  name: "Slow build",
  signal_type: "software.build_slow",
  severity: "warning",
  applies_to: { metric: METRIC },
  condition: { kind: "threshold", operator: "gt", value: 98 },
};

function uuid(random: Random) {
  const hex = (digits: number) =>
    random
      .below(16 ** digits)
      .toString(16)
      .padStart(digits, "0");
  return `${hex(8)}-${hex(4)}-${hex(4)}-${hex(4)}-${hex(6)}${hex(6)}`;
}

/** Of each hundred subjects one is a team, four are its repositories and the rest are their changes. */
export function subjectAt(index: number) {
  const place = index % 100;
  const type = place === 0 ? "organization.team" : place <= 4 ? "software.repository" : "software.change";
  return { type, id: `acme/${index}` };
}

export function nameOf(index: number) {
  return `Retry failed payments in service ${index}`;
}

function relationOf(index: number) {
  const place = index % 100;
  const team = index - place;
  if (place === 0) return { relation: "software.depends_on", target: subjectAt(1) };
  if (place <= 4) return { relation: "organization.owned_by", target: subjectAt(team) };
  return { relation: "software.belongs_to", target: subjectAt(team + 1 + (place % 4)) };
}

function content(random: Random, index: number, share = random.next()) {
  if (share < 0.2) {
    return {
      kind: "entity.observed",
      data: { name: nameOf(index), attributes: { key: `PAY-${index}`, size: random.below(500) } },
    };
  }
  if (share < 0.3) return { kind: "relation.observed", data: { ...relationOf(index), status: "active" } };
  if (share < 0.55) {
    const value = random.pick(["draft", "open", "merged", "closed"]);
    return { kind: "state.observed", data: { field: "software.change_status", operation: "set", value } };
  }
  if (share < 0.8) {
    const type = random.pick(["software.review_requested", "software.review_completed", "software.change_merged"]);
    return { kind: "event.occurred", data: { type, actor: { type: "person", id: `user/${random.below(200)}` } } };
  }
  const data = { metric: METRIC, value: random.below(1000) / 10, unit: "minute", dimensions: { runner: "linux" } };
  return { kind: "metric.observed", data };
}

/** Facts of about 550 bytes as JSON, each with a random id and one evidence ref of its own, a second apart. */
export function workload(seed: number, subjects: number, firstSecond = 0) {
  const random = seeded(seed);
  let count = firstSecond;
  return (index = random.below(subjects), fields: object = {}) => {
    const id = uuid(random);
    const time = new Date(START + 1000 * count++).toISOString();
    return JSON.stringify({
      spec_version: "sensus/0.1",
      observation_id: id,
      tenant_id: "default",
      subject: subjectAt(index),
      ...content(random, index),
      occurred_at: time,
      observed_at: time,
      source: { system: "gitlab", instance: "acme-gitlab" },
      evidence: [{ type: "source_record", ref: `https://gitlab.example.com/acme/-/events/${id}` }],
      ...fields,
    });
  };
}

/** Each subject's name and then its place, where chance alone would leave a team with gaps. */
export function structure(seed: number) {
  const [next, random] = [workload(seed, 1), seeded(seed)];
  return (count: number) => next(count >> 1, content(random, count >> 1, count % 2 === 0 ? 0.1 : 0.25));
}
