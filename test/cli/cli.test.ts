import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { readRecords } from "../../src/protocol/records.js";
import { newSqlite, onBothDatabases, scratchDirectory } from "../support/databases.js";
import { change, entity, event, sample, state, times } from "../support/facts.js";
import { CONFIG } from "../support/gitlab.js";
import { sensus, variablesFor } from "../support/program.js";

const lines = (facts: object[]) => facts.map((fact) => JSON.stringify(fact)).join("\n");

async function split(text: string | Buffer, chunkBytes: number) {
  const bytes = Buffer.from(text);
  const chunks = times(Math.ceil(bytes.length / chunkBytes), (n) =>
    bytes.subarray(n * chunkBytes, (n + 1) * chunkBytes),
  );
  const found: string[] = [];
  for await (const records of readRecords(Readable.from(chunks), 60)) {
    found.push(
      ...records.map(
        (record) => `${record.line}:${"value" in record ? JSON.stringify(record.value) : record.error.code}`,
      ),
    );
  }
  return found.join(" ");
}

test.for<[string | Buffer, string]>([
  ["", ""],
  ['\ufeff{"a":"é"}\r\n\r\n  \n{"b":2}', '1:{"a":"é"} 4:{"b":2}'],
  ['{"a":1\n{"b":2}\n', '1:INVALID_JSON 2:{"b":2}'],
  [Buffer.from('{"a":"\xe9"}\n{}', "latin1"), "1:INVALID_JSON 2:{}"],
  [`{"a":"${"x".repeat(60)}"}\n{}`, "1:PAYLOAD_TOO_LARGE 2:{}"],
  ["[]", ""],
  ['\ufeff\r\n[\r\n {"a":"]},\\"\\\\"},\r\n\r\n {"b":\r\n[{}]}\r\n]\r\n', '3:{"a":"]},\\"\\\\"} 5:{"b":[{}]}'],
  ['[{"a":},\n{"b":2},\n]', '1:INVALID_JSON 2:{"b":2}'],
  ['[7,null,\n{"b":2}, "x"]', '1:7 1:null 2:{"b":2} 2:"x"'],
  ['[{"a":1}]\n[{"b":2}]', '1:{"a":1} 2:{"b":2}'],
  ['[{"a":1},\n{"b"', '1:{"a":1} 2:INVALID_JSON'],
  ['[{"a":1},\n', '1:{"a":1} 2:INVALID_JSON'],
  ['\ufeff{\r\n  "a": {\r\n    "b": 1\r\n  }\r\n}\r\n{\n"c": 2}', '1:{"a":{"b":1}} 6:{"c":2}'],
  ['{"a":1}\r{"b":2}\r', '1:{"a":1} 1:{"b":2}'],
  ['{"a": 1,\n "b": 2}', '1:{"a":1,"b":2}'],
  [
    `{\n "observations": [\n${'{"a":1},\n'.repeat(9)}7], "next": {"b": "]"}\n}\n`,
    `${times(9, (n) => `${n + 3}:{"a":1}`).join(" ")} 12:7`,
  ],
  ['{"observations":[{"a":1}]}\n{"observations":[{"b":2}]}\n', '1:{"a":1} 2:{"b":2}'],
  ['{"n":1,"observations":[{"a":1},{"b":2}]}', '1:{"a":1} 1:{"b":2}'],
  ['{"observations":[{"a":1},', '1:{"a":1} 1:INVALID_JSON'],
  [Buffer.from('\ufeff{"a":1}\r\n{"b":2}\r\n', "utf16le"), "1:INVALID_JSON"],
])("%j reads as %j, wherever its chunks end", async ([text, expected]) => {
  for (const chunkBytes of [1, 2, 7, 1000]) expect(await split(text, chunkBytes)).toBe(expected);
});

onBothDatabases((newDatabase) => {
  test("ingest loads what it can, names the line and cause of each refusal, and can be run again", async () => {
    const [cwd, env] = [scratchDirectory(), variablesFor(await newDatabase())];
    const facts = times(2500, (n) => event(change(`c${n % 50}`), "e"));
    writeFileSync(
      join(cwd, "facts.jsonl"),
      `${lines(facts.slice(0, 1500))}\n\noops\n${lines([{ ...facts[0], occurred_at: "soon" }, ...facts.slice(1500)])}`,
    );
    const first = await sensus(["ingest", "facts.jsonl"], { cwd, env });
    expect([first.code, first.stdout]).toEqual([1, "2,500 accepted, 0 duplicates, 2 rejected\n"]);
    expect(first.stderr).toMatch(/line 1502: INVALID_JSON: .*\n.*line 1503: INVALID_OBSERVATION: occurred_at/);
    const again = await sensus(["ingest", "-", "--json"], { env, input: JSON.stringify(facts, null, 2) });
    expect([again.code, JSON.parse(again.stdout)]).toEqual([0, { accepted: 0, duplicates: 2500, rejected: 0 }]);
  });
});

test("each tool is a command that a person can read, in which sources' text stays text", async () => {
  const env = variablesFor(await newSqlite());
  const pr = change("7");
  const facts = [
    entity(pr, { name: "Retry\u001b[2J\u009b\nnow" }),
    state(pr, "size", 3, { observation_id: "sized" }),
    sample(pr, 2),
    sample(pr, 4, { minute: 1 }),
  ];
  await sensus(["ingest", "-"], { env, input: lines(facts) });
  const run = async (line: string) => (await sensus(line.split(" "), { env })).stdout;
  const [observe, inspect, timeline, query, compare, evidence, json] = await Promise.all(
    [
      "observe",
      "inspect 7 --include state,metrics",
      "timeline 7 --types size",
      "query entity --where state.size>=3 --where id=7 --order-by name:desc",
      "compare wait --scope 7 --current 2026-05-04T09:01:00Z --baseline ..2026-05-04T09:01:00Z",
      "get-evidence sized",
      "inspect --entity 7 --json",
    ].map(run),
  );
  expect(observe).toContain("Quiet: nothing needs attention.");
  expect(inspect).toContain("name: Retry\\u001b[2J\\u009b\\nnow");
  expect(timeline).toMatch(/2026-05-04T09:00:00.000Z +size = 3 +gitlab\/acme/);
  expect(query).toMatch(/software.change +7 +Retry/);
  expect(compare).toMatch(/CURRENT +BASELINE +DELTA +DELTA_PERCENT.*\n +4 +2 +2 +100/);
  expect(evidence).toContain("kind: state.observed");
  expect(JSON.parse(json as string).entity.name).toBe(facts[0].data.name);
  expect(json).not.toContain("\u009b");
});

test.for<[string, string[], Record<string, string>, string?]>([
  ['SENSUS_CLEARANCE must be one of "public"', ["observe"], { SENSUS_CLEARANCE: "top" }],
  ["PORT must be a whole number", ["serve"], { PORT: "http" }],
  ["Cannot read missing.jsonl", ["ingest", "missing.jsonl"], {}],
  ['No entity that you may see has the id, name or key "nobody"', ["inspect", "nobody"], {}],
  ["missing.yaml: ENOENT", ["serve"], { SENSUS_CONFIG: "missing.yaml" }],
  [
    'sensus.yaml: connections.acme has the unknown key "reader"',
    ["serve"],
    {},
    `\ufeff${CONFIG}    reader: [me]\n`.replaceAll("\n", "\r\n"),
  ],
  ["at line 3", ["serve"], {}, "connections:\n  a: {}\n  a: {}\n"],
])("a command stops with the cause: %s", async ([message, args, env, config]) => {
  const cwd = scratchDirectory();
  if (config) writeFileSync(join(cwd, "sensus.yaml"), config);
  if (args[0] === "inspect") await sensus(["ingest", "-"], { cwd, env });
  const { code, stderr } = await sensus(args, { cwd, env });
  expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
  expect(stderr).not.toContain("    at ");
});
