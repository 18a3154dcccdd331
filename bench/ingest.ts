import { batchesOf, postAll } from "./client.js";
import { count } from "./report.js";
import { workload } from "./workload.js";

/** The two servers take turns, so that a noisy moment costs both alike. */
const TURNS = 5;
const SINGLES = 5000;

interface Servers {
  floor: string;
  sensus: string;
}

async function race(
  servers: Servers,
  path: string,
  writers: number,
  facts: number,
  bodiesFor: (facts: number) => Buffer[],
) {
  const spent = { floor: 0, sensus: 0 };
  for (let turn = 0; turn < TURNS; turn++) {
    const bodies = bodiesFor(facts / TURNS);
    for (const name of ["floor", "sensus"] as const)
      spent[name] += await postAll(servers[name] + path, bodies, writers);
  }
  return { floor: (1000 * facts) / spent.floor, sensus: (1000 * facts) / spent.sensus };
}

export async function benchIngest(
  servers: Servers,
  withoutBuiltIns: Servers,
  { facts, subjects }: { facts: number; subjects: number },
) {
  const next = workload(1, subjects);
  const batches = (make: () => string) => (total: number) => batchesOf(total, () => make());
  const singles = (subject?: number) => (total: number) =>
    Array.from({ length: total }, () => Buffer.from(next(subject)));
  const batched = await race(servers, "/v1/observations/batch", 2, facts, batches(next));
  const rates = {
    "Batches of 1,000, two in flight": batched,
    "The same, with the built-in rules off": await race(
      withoutBuiltIns,
      "/v1/observations/batch",
      2,
      facts,
      batches(workload(1, subjects)),
    ),
    "One at a time": await race(servers, "/v1/observations", 1, SINGLES, singles()),
    "16 writers, different subjects": await race(servers, "/v1/observations", 16, SINGLES, singles()),
    "16 writers, one subject": await race(servers, "/v1/observations", 16, SINGLES, singles(7)),
  };
  const rows = Object.entries(rates).map(([label, { floor, sensus }]) => [
    label,
    count(floor),
    count(sensus),
    (sensus / floor).toFixed(2),
  ]);
  const title = `Ingest over HTTP, in facts a second`;
  return {
    table: { title, header: ["Workload", "Floor", "Sensus", "Share of the floor"], rows },
    ingestRate: batched.sensus,
  };
}
