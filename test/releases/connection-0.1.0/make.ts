// This made the export beside it: `npx tsx test/releases/connection-0.1.0/make.ts <a checkout of 0.1.0>`.
import { strict as assert } from "node:assert";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { backfilledRepository, hoursIn, LEAKED, STUCK } from "./source.js";

const released = (path: string) => import(resolve(process.argv[2] as string, path));
const { operator, Runtime } = await released("src/index.ts");
const { connectionSchema } = await released("src/connectors/connection.ts");
const { producerFor } = await released("src/connectors/producer.ts");
const { pollOnce } = await released("src/connectors/poll/connector.ts");
const { GitLab } = await released("test/stand-ins/gitlab.ts");
const { GitHub } = await released("test/stand-ins/github.ts");
const { gitlabHooks } = await released("src/connectors/gitlab/hook.ts");
const { Recorder } = await released("src/connectors/record/recorder.ts");

const directory = mkdtempSync(join(tmpdir(), "sensus-"));
let now = hoursIn(60) * 1000;
const clock = () => now;
const runtime = await Runtime.open({ database: { path: join(directory, "sensus.db") }, clock });
const caller = operator();

for (const [type, Vendor, id] of [
  ["github", GitHub, 43],
  ["gitlab", GitLab, 42],
]) {
  const repo = backfilledRepository(id);
  const source = await new Vendor([repo]).start();
  const connectionWith = (bots: string[]) => ({
    name: type,
    ...connectionSchema.parse({ type, url: source.url, token_env: "T", bots }),
  });
  const producer = producerFor(connectionWith([]), runtime.sinkFor(caller), clock);
  // The second poll withdraws the listed account's reviews.
  for (const connection of [connectionWith([]), connectionWith(["ci-helper"])]) {
    now += 300e6;
    const run = await pollOnce(connection, {
      producer,
      token: source.token,
      configDirectory: ".",
      connections: [connection],
    });
    assert.deepEqual(run.failures, []);
  }
  source.stop();
  if (type !== "gitlab") continue;
  const hook = (issue: object, through = producer) => {
    now += 1e6;
    const report = gitlabHooks.toReport(source.issueHook(repo, issue).body, connectionWith([]), {});
    return new Recorder(connectionWith([]), through).record([report], false);
  };
  for (const last of [LEAKED, STUCK]) {
    const at = (hours: number, confidential: boolean) => ({ ...last, updatedAt: hoursIn(hours), confidential });
    await hook(at(10, last.confidential));
    // One hook overtakes another that has read its checkpoints but not yet written them.
    const sink = runtime.sinkFor(caller);
    const ingest = async (facts: unknown[]) => {
      await hook(at(30, !last.confidential));
      return sink.ingest(facts);
    };
    await hook(at(20, last.confidential), producerFor(connectionWith([]), { ...sink, ingest }, clock));
    await hook(last);
  }
}

const { items } = await runtime.callTool(caller, "query", { resource: "entity", type: "software.work_item" });
assert.deepEqual(
  items.map(({ id }: any) => id).filter((id: string) => id.startsWith("gitlab")),
  ["gitlab/42#11"],
);
await runtime.exportLog(caller, async (chunks: AsyncIterable<string>) => {
  let text = "";
  for await (const chunk of chunks) text += chunk;
  writeFileSync(new URL("export.jsonl.gz", import.meta.url), gzipSync(text, { level: 9 }));
});
await runtime.close();
rmSync(directory, { recursive: true });
