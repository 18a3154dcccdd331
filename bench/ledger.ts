import { join } from "node:path";
import { sensus, type Variables } from "../test/support/program.js";
import { BATCH, batchOf, percentile, post, timed } from "./client.js";
import { count, milliseconds } from "./report.js";
import { START, workload } from "./workload.js";

const LARGE_SUBJECT = 5000;
const RUNS = 7;

interface Setting {
  url: string;
  env: Variables;
  newDatabase(): Promise<Variables>;
  directory: string;
  subjects: number;
  /** Facts a second, in batches. */
  ingestRate: number;
}

async function median(work: (run: number) => Promise<number>) {
  const spent: number[] = [];
  for (let run = 0; run < RUNS; run++) spent.push(await work(run));
  return percentile(spent, 50);
}

function control(about: any, type: string, attributes: object) {
  return JSON.stringify({
    ...about,
    observation_id: crypto.randomUUID(),
    kind: "event.occurred",
    data: { type, attributes },
  });
}

async function benchOperations({ url, subjects }: Setting) {
  const next = workload(7, subjects);
  const send = (facts: string[]) => post(`${url}/v1/observations/batch`, batchOf(facts));
  const sendOne = (fact: string) => timed(() => post(`${url}/v1/observations`, fact));
  const batch = await median(() => {
    const facts = Array.from({ length: BATCH }, () => next());
    return timed(() => send(facts));
  });

  let minutes = 0;
  const about = (id: string, fields: object = {}) => ({
    ...JSON.parse(next()),
    subject: { type: "software.change", id },
    occurred_at: new Date(START + 60_000 * minutes++).toISOString(),
    ...fields,
  });
  const naming = (attributes: object) =>
    about("named", { kind: "entity.observed", data: { name: "Named", attributes } });
  const mixed = Array.from({ length: LARGE_SUBJECT }, () => about("mixed"));
  const all = [...mixed, ...Array.from({ length: LARGE_SUBJECT }, (_, size) => naming({ size }))].map((fact) =>
    JSON.stringify(fact),
  );
  while (all.length > 0) await send(all.splice(0, BATCH));
  const correct = (target: any) =>
    sendOne(
      control(target, "sensus.observation_corrected", {
        target_observation_id: target.observation_id,
        disposition: "invalid",
      }),
    );
  const worstCase = async (run: number) => {
    const target = naming({ [`only-here-${run}`]: 1 });
    await sendOne(JSON.stringify(target));
    return correct(target);
  };
  const past = JSON.stringify({ entity: "mixed", at: mixed[LARGE_SUBJECT / 2].occurred_at });
  const timings: [string, number][] = [
    ["One batch of 1,000", batch],
    ["Correct the newest of a subject's 5,000 facts", await median(() => correct(mixed.pop()))],
    ["Correct the only one of 5,000 entity facts that set an attribute", await median(worstCase)],
    [
      "Inspect the first of those subjects in the past",
      await median(() => timed(() => post(`${url}/v1/tools/inspect`, past))),
    ],
    [
      "Change its access",
      await sendOne(control(mixed[0], "sensus.access_changed", { access: { classification: "restricted" } })),
    ],
    [
      "Erase one fact",
      await timed(() => post(`${url}/v1/erasures`, JSON.stringify({ observation_id: mixed[1].observation_id }))),
    ],
    [
      "Erase that subject",
      await timed(() => post(`${url}/v1/erasures`, JSON.stringify({ subject: mixed[0].subject }))),
    ],
  ];
  const rows = timings.map(([label, spent]) => [label, milliseconds(spent), (spent / batch).toFixed(2)]);
  return { title: "The ledger over HTTP", header: ["Operation", "Milliseconds", "Batches of 1,000"], rows };
}

async function benchCommands({ env, newDatabase, directory, ingestRate }: Setting) {
  const file = join(directory, "export.jsonl");
  const commands: [string[], Variables][] = [
    [["rebuild"], env],
    [["verify"], env],
    [["export", file], env],
    [["import", file], await newDatabase()],
  ];
  const rows: string[][] = [];
  for (const [args, variables] of commands) {
    const start = performance.now();
    const { code, stdout, stderr } = await sensus(args, { env: variables });
    if (code !== 0) throw new Error(stdout + stderr);
    const entries = Number(/([\d,]+) log entries\.\n/.exec(stdout + stderr)?.[1]?.replaceAll(",", ""));
    const rate = (1000 * entries) / (performance.now() - start);
    rows.push([`sensus ${args[0]}`, count(rate), (rate / ingestRate).toFixed(2)]);
  }
  return {
    title: "The ledger's commands, start-up included",
    header: ["Command", "Entries a second", "Times batch ingest"],
    rows,
  };
}

export async function benchLedger(setting: Setting) {
  return [await benchOperations(setting), await benchCommands(setting)];
}
