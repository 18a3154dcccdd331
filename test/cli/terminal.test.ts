import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newSqlite, scratchDirectory } from "../support/databases.js";
import { above, change, entity } from "../support/facts.js";
import { sensus, startServer, variablesFor } from "../support/program.js";

const HOSTILE = "a\u009b\u202e\u200fb";
const ESCAPED = /a\\+u009b\\+u202e\\+u200fb/;

test("control and direction characters are escaped in the commands' output and in the server's log", async () => {
  const options = { cwd: scratchDirectory(), env: variablesFor(await newSqlite()) };
  const config = {
    connections: { catalog: { type: "backstage", files: ["*.yml"] } },
    rules: [above(1, { rule_id: HOSTILE })],
  };
  writeFileSync(join(options.cwd, "sensus.yaml"), JSON.stringify(config));
  writeFileSync(join(options.cwd, "keys.yml"), `kind: Location\n? [${HOSTILE}]\n: 1\n`);
  writeFileSync(join(options.cwd, `${HOSTILE}.yml`), "kind: Group\n");
  await sensus(["ingest", "-"], { ...options, input: JSON.stringify(entity(change("1"), { name: HOSTILE })) });
  const outputs = [await (await startServer(options)).stop()];
  for (const args of [["connect", "--once"], ["doctor"], ["export"], ["init", HOSTILE], [HOSTILE]])
    outputs.push(await sensus(args, options));
  for (const { stdout, stderr } of outputs) {
    expect(stdout + stderr).toMatch(ESCAPED);
    expect(stdout + stderr).not.toMatch(/[\u009b\u202e\u200f]/);
  }
  const env = variablesFor(await newSqlite());
  expect((await sensus(["import"], { env, input: outputs[3]?.stdout ?? "" })).code).toBe(0);
});
