import { expect } from "vitest";
import { type Caller, operator } from "../../src/index.js";
import { change, repository } from "../support/facts.js";
import type { World } from "../support/world.js";
import { keyOf, type Model, type When } from "./model.js";
import type { Watch } from "./watch.js";

export const SUBJECTS = [repository("r1"), repository("r2"), change("a1"), change("a2"), change("b1")];

export const READERS = [
  operator("default", { principals: ["p", "q"], clearance: "restricted" }),
  operator("default", { principals: ["p"], clearance: "internal" }),
  operator("default", { principals: [], clearance: "public" }),
];

/** A shift needs weeks of history, which shift.test.ts gives it. Stale sources have a check of their own. */
const UNMODELLED = ["metric.shift", "sensus.source_stale"];

export function nameOf({ detection, subject, change, details }: any) {
  return `${detection.definition.rule_id} ${keyOf(subject)} ${details?.check ? `size ${details.check.size}` : change?.unit}`;
}

const ALL = { max_tokens: 20_000, limit: 200 };

/** An answer of `inspect` in the model's form. */
function describe({ error, entity, state, conflicts = [], relations, metric_changes }: any) {
  if (error?.code === "NOT_FOUND") return undefined;
  const named = (ref: any) => keyOf(ref.type === "sensus.erased" ? { ...ref, id: "*" } : ref);
  return [
    `updated_at ${Date.parse(entity.updated_at)}`,
    `lifecycle ${entity.lifecycle}`,
    ...(entity.name === undefined ? [] : [`name ${entity.name}`]),
    ...Object.entries(entity.attributes).map(([key, value]) => `attributes.${key} ${value}`),
    ...state.filter(({ is_unset }: any) => !is_unset).map(({ field, value }: any) => `state.${field} ${value}`),
    ...conflicts.map(
      ({ field, claims }: any) =>
        `conflict ${field} ${claims.map(({ source, value }: any) => `${source.system}/${source.instance}=${value}`)}`,
    ),
    ...relations.map(
      ({ direction, relation, subject, target }: any) =>
        `${direction} ${relation} ${named(direction === "outgoing" ? target : subject)}`,
    ),
    ...metric_changes.map(({ unit, baseline, current }: any) => `change ${unit} ${baseline} ${current}`),
  ].sort();
}

export async function checkToday(world: World, watch: Watch, caller: Caller) {
  const { model } = watch;
  const { reader } = caller;
  for (const subject of SUBJECTS) {
    const key = keyOf(subject);
    expect(describe(await world.attempt("inspect", { entity: subject, ...ALL }, caller)), key).toEqual(
      model.inspect(key, reader),
    );
    const timeline = await world.items("timeline", { subject, ...ALL }, caller);
    expect(
      timeline.map(({ observation_id, data }) => `${observation_id} ${data.actor?.type}`),
      key,
    ).toEqual(model.timeline(key, reader));
  }
  const listed = SUBJECTS.filter((subject) => model.isListed(keyOf(subject), reader));
  expect((await world.ids({}, caller)).sort()).toEqual(listed.map(({ id }) => id).sort());
  const by = ["attributes.x", "name"];
  const { total, groups } = await world.call("query", { resource: "entity", group_by: by, ...ALL }, caller);
  expect(total).toBe(listed.length);
  expect(groups.map(({ group, count }: any) => `${Object.values(group).map(String)} ${count}`).sort()).toEqual(
    model.groups(SUBJECTS.map(keyOf), reader, by),
  );
  const where = [{ field: "attributes.x", op: "neq", value: 1 }];
  expect((await world.call("query", { resource: "entity", where, count: true }, caller)).total).toBe(
    listed.filter((subject) => model.inspect(keyOf(subject), reader)?.some((line) => /^attributes\.x [^1]/.test(line)))
      .length,
  );

  const signals = await world.signals(caller);
  const open = signals.filter(({ status, type }) => status !== "resolved" && !UNMODELLED.includes(type));
  const lines = open.map((signal) => `${nameOf(signal)} ${signal.change?.current} ${signal.status}`);
  const expected = watch.visibleTo(reader);
  expect(expected.map(({ line }) => line)).toEqual(expect.arrayContaining(lines));
  expect(lines).toEqual(expect.arrayContaining(expected.filter(({ must }) => must).map(({ line }) => line)));
  const numbers = new Set(
    JSON.stringify(signals, (key, value) => (key.startsWith("delta") ? undefined : value)).match(/\d+\.\d+/g),
  );
  expect(model.forbiddenValues(reader).filter((value) => numbers.has(String(value)))).toEqual([]);
}

export async function checkPast(world: World, model: Model, caller: Caller, subject: object, when: When) {
  const time = (instant: number) => (Number.isFinite(instant) ? new Date(instant).toISOString() : undefined);
  const args = { entity: subject, at: time(when.at), known_at: time(when.knownAt), ...ALL };
  expect(describe(await world.attempt("inspect", args, caller)), JSON.stringify(args)).toEqual(
    model.inspect(keyOf(subject), caller.reader, when),
  );
}

/** Every kind of answer, whole, for comparing two runtimes. */
export async function everyAnswer(world: World) {
  const answers = [
    await world.runtime.listRules(READERS[0] as Caller),
    await world.runtime.getSettings(READERS[0] as Caller),
  ];
  for (const caller of READERS) {
    answers.push(await world.signals(caller), await world.pages("query", { resource: "vocabulary" }, caller));
    for (const subject of SUBJECTS) {
      const calls = [
        ["observe", { scope: subject, since: "2h", expand: {}, include: ["signals", "state", "changes", "activity"] }],
        ["inspect", { entity: subject }],
        ["inspect", { entity: subject, known_at: "1h" }],
        ["timeline", { subject }],
        ["compare", { metric: "wait", scope: subject, current: "1h", baseline: "9d..1h" }],
      ] as const;
      for (const [tool, args] of calls) answers.push(await world.pages(tool, args, caller));
    }
  }
  return answers;
}
