import { setTimeout as sleep } from "node:timers/promises";
import { type Backend, residentMegabytes, serving } from "./backend.js";
import { callsOn } from "./calls.js";
import { BATCH, load, percentile, post, putRule } from "./client.js";
import { count } from "./report.js";
import { readDuring } from "./scale.js";
import { RULE, structure, TEAMS_ASKED, workload } from "./workload.js";

const STAGES = 5;
const SUBJECTS = 100_000;

/** Each second brings a batch and some single facts, while a reader asks without end. */
export function benchSoak(backend: Backend, minutes: number) {
  return serving(backend, async ({ url, pid }) => {
    const next = workload(1, SUBJECTS);
    await putRule(url, RULE);
    await load(url, 200 * TEAMS_ASKED, structure(2));
    await load(url, 10 * BATCH, () => next());
    const calls = await callsOn(url, 10 * BATCH);
    const rows: string[][] = [];
    for (let stage = 1; stage <= STAGES; stage++) {
      const megabytes: number[] = [];
      const end = performance.now() + (60_000 * minutes) / STAGES;
      await readDuring(url, calls, async () => {
        while (performance.now() < end) {
          const second = sleep(1000);
          await load(url, BATCH, () => next());
          for (let single = 0; single < 20; single++) await post(`${url}/v1/observations`, next());
          megabytes.push(residentMegabytes(pid));
          await second;
        }
      });
      rows.push([
        String((stage * minutes) / STAGES),
        ...[50, 100].map((percent) => count(percentile(megabytes, percent))),
      ]);
    }
    return [
      {
        title: "The server's memory under steady load, in megabytes",
        header: ["Up to minute", "Median", "Highest"],
        rows,
      },
    ];
  });
}
