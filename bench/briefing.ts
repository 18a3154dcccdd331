import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { SampleCompany } from "../src/demo/company.js";
import { operator, Runtime } from "../src/index.js";
import { DAY, formatTime, HOUR } from "../src/util/time.js";
import { event, repository, times } from "../test/support/facts.js";
import { count, printTable } from "./report.js";

const TEAMS = 20;
const caller = operator();
const tokensIn = (value: unknown) => countTokens(JSON.stringify(value));

/** A 20-team company's Wednesday morning: a bottleneck, a failing pipeline, a stale source, and the usual backlog. */
export async function benchBriefing() {
  const now = Date.parse("2026-06-03T08:00:00Z") * 1000;
  const runtime = await Runtime.open({ database: { path: ":memory:" }, clock: () => now });
  const call = (tool: string, args: object = {}): Promise<any> => runtime.callTool(caller, tool, args);
  const failed = { details: { attributes: { result: "failure" } } };
  const failures = times(5, (n) =>
    event(repository("acme/mobile-api"), "software.pipeline_finished", {
      ...failed,
      occurred_at: formatTime(now - n * HOUR),
    }),
  );
  const facts: any[] = [...new SampleCompany(caller.tenant, now, TEAMS).facts, ...failures];
  const lastDay = facts.filter(({ occurred_at }) => occurred_at > formatTime(now - DAY));
  while (facts.length > 0) await runtime.ingest(caller, facts.splice(0, 1000));
  await runtime.settle(caller.tenant);
  const quiet = await call("observe", { since: (await call("observe")).meta.watermark });
  await runtime.heartbeat(caller, {
    source: { system: "jira", instance: "demo" },
    expect_every: "1h",
    error: "401 Unauthorized",
  });

  const briefing = await call("observe");
  const signal = await call("inspect", {
    signal_id: briefing.signals.find(({ type }: any) => type === "software.review_bottleneck").signal_id,
  });
  const fact = await call("get_evidence", { evidence: signal.signal.evidence[0] });
  const handOver = await call("get_evidence", { evidence: fact.observation.evidence[0].ref });
  if (!quiet.quiet || briefing.meta.truncated || handOver.resolution.status !== "external_tool_required")
    throw new Error("The morning did not go as measured");
  await runtime.close();
  const items = briefing.signals.length + briefing.stale_sources.length;
  printTable(
    `Detection: tokens on a morning of ${TEAMS} teams`,
    ["What", "o200k tokens"],
    [
      ["A quiet observe with since", count(tokensIn(quiet))],
      [`An eventful observe, of ${items} items`, count(tokensIn(briefing))],
      [
        "That, then inspect and get_evidence twice, to the hand-over",
        count(tokensIn([briefing, signal, fact, handOver])),
      ],
      [`The last day's ${count(lastDay.length)} raw facts`, count(tokensIn(lastDay))],
    ],
  );
}
