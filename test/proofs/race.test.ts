import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { newPostgres, onBothDatabases, postgresUrl } from "../support/databases.js";
import { above, change, correction, entity, sample, times } from "../support/facts.js";
import { client } from "../support/http.js";
import { PROGRAM, sensus, startServer, variablesFor } from "../support/program.js";

const [WRITERS, ROUNDS] = [32, 6];

/** Gives all that went wrong. Each writer opens Signals that stay open, so a reader following `since` must see them all. */
async function race(database: any, nodeOptions: string[] = []) {
  const env = { ...variablesFor(database), SENSUS_API_KEY: "key", SENSUS_LOG_LEVEL: "silent" };
  const servers = await Promise.all(times(2, () => startServer({ env }, [...nodeOptions, PROGRAM, "serve"])));
  onTestFinished(async () => void (await Promise.all(servers.map(({ stop }) => stop("SIGKILL")))));
  const wrongs = new Set<string>();
  let turn = 0;
  async function call(method: string, path: string, body?: object, headers?: object) {
    const reply = await client(servers[turn++ % 2]?.url as string)(method, path, body, headers);
    if (reply.status >= 300 || reply.body.rejected) wrongs.add(`${reply.status} ${reply.body.error?.code}`);
    return reply.body;
  }
  const putRule = (rule: object) => call("POST", "/v1/signal-rules", { tenant_id: "default", rule });
  // A rule for each Signal, since `observe` folds many of one rule into a count.
  for (let n = 0; n < WRITERS * ROUNDS; n += 4)
    await putRule(above(7, { rule_id: `r${n / 4}`, applies_to: { metric: `m${n / 4}` } }));
  const heard = new Set<string>();
  let since = (await call("POST", "/v1/tools/observe")).meta.watermark;
  async function listen() {
    for (let cursor: string | undefined; ; ) {
      const { signals = [], meta } = await call("POST", "/v1/tools/observe", { since, cursor, max_tokens: 20_000 });
      for (const { signal_id } of signals) heard.add(signal_id);
      cursor = meta?.next_cursor;
      if (cursor) continue;
      since = meta?.watermark ?? since;
      return;
    }
  }

  const opened: string[] = [];
  const writers = times(WRITERS, async (writer) => {
    const source = { system: "s", instance: `w${writer % 4}` };
    for (let round = 0; round < ROUNDS; round++) {
      const n = writer * ROUNDS + round;
      opened.push(
        ...((await call("POST", "/v1/observations", sample(change(`own${n}`), 9, { metric: `m${n >> 2}` })))
          .generated_signals ?? []),
      );
      const shared = sample(change(`shared${round % 3}`), writer, { minute: n });
      await call("POST", "/v1/observations/batch", { observations: [shared, entity(shared.subject, {}, { source })] });
      if (writer % 4 === 1) await call("POST", "/v1/observations", correction(shared));
      if (writer % 8 === 2) await putRule(above(writer + round, { severity: "info" }));
      if (writer % 4 !== 3) continue;
      await call("POST", "/v1/syncs", {
        tenant_id: "default",
        sync_id: `s${n}`,
        mode: "snapshot",
        source,
        authoritative_deletion: true,
      });
      await call("POST", "/v1/observations", entity(change(`shared${writer % 3}`), {}, { source }), {
        "sensus-sync-id": `s${n}`,
      });
      await call("POST", `/v1/syncs/s${n}/complete`, { record_count: 1 });
    }
  });
  let isOver = false;
  const all = Promise.all(writers).finally(() => {
    isOver = true;
  });
  while (!isOver) await listen();
  await all;
  await listen();
  if (opened.length !== WRITERS * ROUNDS) wrongs.add("a Signal did not open");
  if (opened.some((id) => !heard.has(id))) wrongs.add("a Signal was missed");
  if ((await sensus(["verify"], { env })).code !== 0) wrongs.add("verify");
  return [...wrongs];
}

onBothDatabases((newDatabase) => {
  test("two servers and 32 writers, with syncs, corrections and rule edits: no failure, and no Signal missed", async () => {
    expect(await race(await newDatabase())).toEqual([]);
  });
});

test.skipIf(!postgresUrl)("the same race fails without the tenant's lock", { timeout: 120_000 }, async () => {
  expect(
    await race(await newPostgres(), ["--import", fileURLToPath(new URL("without-lock.mjs", import.meta.url))]),
  ).toContain("500 INTERNAL");
});
