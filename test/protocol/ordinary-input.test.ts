import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { parseFact } from "../../src/protocol/fact.js";
import { parseJsonBytes } from "../../src/protocol/input.js";
import { LIMITS } from "../../src/protocol/limits.js";
import { readRecords } from "../../src/protocol/records.js";
import { parseYamlDocuments } from "../../src/protocol/yaml.js";
import { parseConfig } from "../../src/runtime/config.js";
import { onBothDatabases } from "../support/databases.js";
import { change, entity, sample, state, times } from "../support/facts.js";
import { AGENT, World } from "../support/world.js";

const pr = change("pr");

onBothDatabases((newDatabase) => {
  test("an empty text or a null in a tool's arguments is left out at any depth, unless it is a value to compare", async () => {
    const world = await World.open(newDatabase());
    await world.send(
      state(pr, "status", ""),
      state(change("other"), "status", "open"),
      sample(pr, 1, { dimensions: { env: "" } }),
      sample(pr, 9, { dimensions: { env: "live" } }),
    );
    const windows = { metric: "wait", current: "90d", baseline: "90d" };
    for (const [tool, filled, plain] of [
      ["observe", { cursor: "", scope: "", since: "", limit: "", include: [""] }, {}],
      ["observe", { scope: { type: "", id: null }, expand: { direction: "", relations: null } }, {}],
      ["timeline", { subject: pr, window: { from: "90d", to: null } }, { subject: pr, window: "90d" }],
      ["timeline", { subject: pr, window: '{"from":"90d","to":null}', types: [null] }, { subject: pr, window: "90d" }],
      ["inspect", { entity: pr, signal_id: "", ref: { kind: "", id: "" }, at: "" }, { entity: pr }],
      ["query", { resource: "entity", where: [{ field: "", op: "", value: "" }] }, { resource: "entity" }],
      ["compare", { ...windows, filters: "", bucket: "", group_by: [""] }, windows],
      ["compare", { ...windows, current: { from: null, to: "" } }, { ...windows, current: {} }],
    ] as const)
      expect(await world.call(tool, filled)).toEqual(await world.call(tool, plain));
    expect(await world.ids({ where: [{ field: "state.status", op: "eq", value: "" }] })).toEqual(["pr"]);
    expect((await world.call("compare", { ...windows, filters: { env: "" } })).results[0].current).toBe(1);
    expect((await world.attempt("timeline", { subject: "" })).error.message).toMatch(/^subject is required,/);
    expect((await world.attempt("observe", { scope: { type: "a", id: "" } })).error.code).toBe("INVALID_ARGUMENT");
  });

  test("access that is misspelt or misplaced is refused, and other unknown fields are kept", async () => {
    const world = await World.open(newDatabase());
    const secret = { allow: ["team:a"] };
    const atTop = [
      "Access",
      "ACCESS",
      "acess",
      "acces",
      "accses",
      "_access",
      "classification",
      "Allow",
      "deny",
      "access.allow",
    ];
    const stray = [
      ...atTop.map((key) => [key, entity(pr, {}, { [key]: secret })] as const),
      ["data.access", entity(pr, { access: secret })],
      ["data.classification", entity(pr, { classification: "restricted" })],
      ["source.access", entity(pr, {}, { source: { system: "a", instance: "b", access: secret } })],
    ] as const;
    for (const [field, fact] of stray) {
      const [{ error }] = await world.offer([fact]);
      expect(error?.message).toMatch(`${field} would not limit who reads the fact`);
      expect(error.message).toMatch('"access", at the top');
      // A fact that is already stored, or in an export, is read with this.
      expect(parseFact(fact).observation).toMatchObject(fact);
    }
    const kept = entity(pr, { attributes: { access: "ssh" } }, { success: true, accessed: 1, address: "x" });
    await world.send(kept);
    expect(await world.runtime.getObservation(AGENT, kept.observation_id)).toMatchObject(kept);
  });

  test("a UTF-16 export is refused as such", async () => {
    const [world, empty] = await Promise.all([World.open(newDatabase()), World.open(newDatabase())]);
    await world.send(entity(pr));
    const bytes = Buffer.from(`\ufeff${await world.exported()}`, "utf16le");
    for (const saved of [bytes, Buffer.from(bytes).swap16(), bytes.subarray(2)])
      await expect(empty.runtime.importLog(AGENT, Readable.from([saved]))).rejects.toThrow(/^The export is not UTF-8/);
  });

  test("YAML evidence keeps an attribute named <<", async () => {
    const world = await World.open(newDatabase());
    const attributes = { "<<": { owner: "x" } };
    await world.send(entity(pr, { attributes }, { observation_id: "merged" }));
    const { text } = await world.call("get_evidence", { evidence: "merged", format: "text" });
    expect(JSON.stringify(parseYaml(text, { merge: true }))).toContain(JSON.stringify(attributes));
  });
});

test.for([
  ["2026-05-04T09:30:00+0000", "2026-05-04T09:30:00.000Z"],
  ["2026-05-04 09:30:00+08", "2026-05-04T01:30:00.000Z"],
  ["2026-05-04T09:30:00.5-0530", "2026-05-04T15:00:00.500Z"],
])("%s is read as %s", ([occurred_at, utc]) => {
  expect(parseFact(entity(pr, {}, { occurred_at })).observation.occurred_at).toBe(utc);
});

test("JSON with too many values is refused before it is parsed, and commas in a text are no values", async () => {
  const many = `{"a":[${"{},".repeat(LIMITS.bodyValues)}`;
  expect(() => parseJsonBytes(Buffer.from(many))).toThrow("more than the limit of 1000000 values");
  expect(parseJsonBytes(Buffer.from(JSON.stringify([`"${many}`])))).toHaveLength(1);
  const records = await Readable.from(readRecords(Readable.from([Buffer.from(`${many}\n{}`)]))).toArray();
  expect(records.flat().map(({ error }) => error?.code)).toEqual(["PAYLOAD_TOO_LARGE", undefined]);
});

test("a YAML anchor may be used often, and aliases that multiply are refused by a named limit", () => {
  const uses = times(150, (n) => `  c${n}: { <<: *shared, every: 9m }`).join("\n");
  const { connections } = parseConfig(`connections:\n  first: &shared { type: gitlab, readers: [a] }\n${uses}\n`);
  expect([connections.length, connections[150]]).toMatchObject([151, { type: "gitlab", readers: ["a"], every: "9m" }]);
  const bomb = (level: (earlier: string) => string) =>
    `l0: &l0 { a: 1 }\n${times(30, (n) => `l${n + 1}: &l${n + 1} ${level(times(9, () => `*l${n}`).join())}`).join("\n")}`;
  for (const text of [bomb((earlier) => `[${earlier}]`), bomb((earlier) => `{ <<: [${earlier}] }`)])
    expect(() => parseYamlDocuments(text)).toThrow("more than the limit of 4000000 characters");
  expect(() => parseYamlDocuments("a: &a [*a]")).toThrow('"*a" must come after the whole of its anchor');
});
