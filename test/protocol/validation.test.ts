import { expect, test } from "vitest";
import { LIMITS } from "../../src/index.js";
import { formatTime, parseTime } from "../../src/util/time.js";
import { newSqlite } from "../support/databases.js";
import { above, at, change, entity, event, rule, sample, state, times } from "../support/facts.js";
import { World } from "../support/world.js";

const pr = change("pr");
const good = entity(pr);
const nested = (depth: number) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);

test.for<[string, unknown]>([
  ["The input must be an object", 5],
  ['spec_version must be "sensus/0.1"', { ...good, spec_version: "sensus/9" }],
  ["observation_id is required", { ...good, observation_id: undefined }],
  ["observation_id is longer than 2048 bytes", { ...good, observation_id: "é".repeat(1025) }],
  ['kind must be one of "entity.observed"', { ...good, kind: "entity" }],
  ["subject.type must be lower case", entity({ type: "Software.Change", id: "1" })],
  ["subject.id must not be empty", entity(change(""))],
  ["subject.id must be a string", entity({ ...pr, id: 7 })],
  ["occurred_at must be an RFC 3339 time", { ...good, occurred_at: "2026-05-04T09:00:00" }],
  ["occurred_at must be an RFC 3339 time", { ...good, occurred_at: "2026-02-30T09:00:00Z" }],
  ["occurred_at is more than 15 minutes ahead", { ...good, occurred_at: at(30 * 24 * 60 + 16) }],
  ["observed_at must lie in the years", { ...good, observed_at: "0001-01-01T00:00:00Z" }],
  ["source.sequence must be at least 0", { ...good, source: { ...good.source, sequence: -1 } }],
  ["source.sequence must be at most", { ...good, source: { ...good.source, sequence: 2 ** 53 } }],
  ['source.system "sensus" belongs to the runtime', { ...good, source: { system: "sensus", instance: "x" } }],
  ['data.type "sensus.anything" belongs to the runtime', event(pr, "sensus.anything")],
  ['access has the unknown key "alow"', { ...good, access: { alow: ["a"] } }],
  ["access.classification must be one of", { ...good, access: { classification: "secret" } }],
  ["confidence must be at most 1", { ...good, confidence: 2 }],
  ['labels must hold only strings, and "a"', { ...good, labels: { a: 1 } }],
  ["evidence[0].type must be one of", { ...good, evidence: [{ type: "url", ref: "x" }] }],
  ["evidence has more than 1000 items", { ...good, evidence: times(1001, () => ({ type: "query", ref: "x" })) }],
  ['data.value is required when operation is "set"', { ...state(pr, "f", 1), data: { field: "f", operation: "set" } }],
  ["data.value must be a number", sample(pr, "7" as any)],
  ["data.name holds a NUL character", entity(pr, { name: "a\0b" })],
  ["data.attributes.a[0] holds a lone surrogate", entity(pr, { attributes: { a: ["\ud800"] } })],
  ["data.attributes.a is too large a number", entity(pr, { attributes: JSON.parse('{"a":1e999}') })],
  ["is nested over 32 levels deep", entity(pr, { attributes: { a: nested(100_000) } })],
  [
    "data.interval.from must not be after",
    { ...sample(pr, 1), data: { ...sample(pr, 1).data, interval: { from: at(1), to: at(0) } } },
  ],
])("a fact is refused alone: %s", async ([message, bad]) => {
  const world = await World.open(newSqlite());
  const [before, refused, after] = await world.offer([entity(pr), bad, entity(pr)]);
  expect([before.status, after.status, refused.error.code]).toEqual(["accepted", "accepted", "INVALID_OBSERVATION"]);
  expect(refused.error.message).toContain(message);
});

test("a fact or a batch over its limit is too large", async () => {
  const world = await World.open(newSqlite());
  const [refused] = await world.offer([entity(pr, { name: "x".repeat(LIMITS.observationBytes) })]);
  expect(refused.error.code).toBe("PAYLOAD_TOO_LARGE");
  await expect(world.offer(times(1001, () => good))).rejects.toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
});

test.for<[string, object]>([
  ['condition.kind must be one of "threshold"', rule({ kind: "vibes" })],
  ["condition.for_samples must be at most 20", rule({ kind: "threshold", operator: "gt", value: 1, for_samples: 21 })],
  ['has the unknown key "enable"', above(1, { enable: false })],
  ["severity must be one of", above(1, { severity: "high" })],
])("a rule is refused: %s", async ([message, bad]) => {
  const world = await World.open(newSqlite());
  await expect(world.putRule(bad)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining(message),
  });
});

test.for<[string, string, object]>([
  ['has the unknown key "tenant_id"', "observe", { tenant_id: "other" }],
  ["max_tokens must be at least 300", "observe", { max_tokens: 10 }],
  ["since must be an RFC 3339 time", "observe", { since: "yesterday" }],
  ["expand needs a scope", "observe", { expand: {} }],
  ["expand.max_depth must be at most 5", "observe", { scope: pr, expand: { max_depth: 6 } }],
  ["Give exactly one of", "inspect", {}],
  ["subject is required", "timeline", {}],
  ["subject holds a NUL", "timeline", { subject: "\0" }],
  ["window.from must not be after window.to", "timeline", { subject: pr, window: { from: at(1), to: at(0) } }],
  ["limit must be at most 200", "query", { resource: "entity", limit: 201 }],
  ['where[0].field cannot be "hue"', "query", { resource: "entity", where: [{ field: "hue", op: "exists" }] }],
  [
    'where[0].value must be a list for "in"',
    "query",
    { resource: "entity", where: [{ field: "id", op: "in", value: "a" }] },
  ],
  ['where[0].value is required for "eq"', "query", { resource: "entity", where: [{ field: "id", op: "eq" }] }],
  ["cursor is not from this call", "query", { resource: "entity", cursor: "nonsense" }],
  [
    "group_by has more than 5 items",
    "compare",
    { metric: "m", current: "1d", baseline: "2d", group_by: [..."abcdef"] },
  ],
])("a call is refused: %s", async ([message, tool, args]) => {
  const world = await World.open(newSqlite());
  expect((await world.attempt(tool, args)).error).toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining(message),
  });
});

test.for([
  ["2026-05-04t11:30:00+02:30", "2026-05-04T09:00:00.000Z"],
  ["2026-05-04T00:00:00.1234567-00:30", "2026-05-04T00:30:00.123456Z"],
  ["1969-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.999999Z"],
  ["2024-02-29 23:59:59.5z", "2024-02-29T23:59:59.500Z"],
])("%s is %s", ([text, normal]) => {
  expect(formatTime(parseTime(text as string) as number)).toBe(normal);
});
