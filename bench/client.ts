import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { times } from "../test/support/facts.js";
import { type Random, seeded } from "../test/support/random.js";

export const KEY = "benchmark-key";

export const BATCH = 1000;
const HELD_FACTS = 50_000;
/** A slow call is repeated fewer times. */
const PATIENCE_MS = 2000;

const agent = new Agent({ keepAlive: true });

/** Leaner than `fetch`, since the client shares two cores with the server. */
export function post(url: string, body: string | Buffer, headers: Record<string, string> = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    const all = { authorization: `Bearer ${KEY}`, "content-type": "application/json", ...headers };
    request(url, { method: "POST", agent, headers: all }, async (response) => {
      const reply = await text(response);
      if ((response.statusCode ?? 500) < 300) resolve(reply);
      else reject(new Error(`${url}: ${response.statusCode} ${reply}`));
    })
      .on("error", reject)
      .end(body);
  });
}

export async function timed(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The milliseconds that `writers` connections take to post all the bodies. */
export function postAll(url: string, bodies: Buffer[], writers: number) {
  const queue = bodies.values();
  const write = async () => {
    for (const body of queue) {
      const reply = await post(url, body);
      if (/"rejected":[1-9]/.test(reply.slice(0, 50))) throw new Error(`Facts were refused: ${reply.slice(0, 500)}`);
    }
  };
  return timed(() => Promise.all(Array.from({ length: writers }, write)));
}

export function batchOf(facts: string[]) {
  return Buffer.from(`{"observations":[${facts.join(",")}]}`);
}

export function percentile(values: number[], percent: number) {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] as number;
}

export async function repeated(call: (random: Random) => Promise<unknown>, calls = 100, warmUp = 10) {
  const random = seeded(2);
  const spent: number[] = [];
  const deadline = performance.now() + PATIENCE_MS;
  while (spent.length < warmUp + calls && (spent.length < 4 || performance.now() < deadline))
    spent.push(await timed(() => call(random)));
  return spent.slice(Math.min(warmUp, Math.floor(spent.length / 4)));
}

export function callTool(url: string, tool: string, args: object, headers?: Record<string, string>) {
  return post(`${url}/v1/tools/${tool}`, JSON.stringify(args), headers);
}

export function putRule(url: string, rule: object) {
  return post(`${url}/v1/signal-rules`, JSON.stringify({ tenant_id: "default", rule }));
}

export function batchesOf(total: number, make: (index: number) => string) {
  return times(total / BATCH, (batch) => batchOf(times(BATCH, (index) => make(batch * BATCH + index))));
}

/** Sends facts in batches, two in flight, and gives how many went in a second. */
export async function load(url: string, total: number, make: (index: number) => string) {
  let spent = 0;
  for (let done = 0; done < total; done += HELD_FACTS) {
    const bodies = batchesOf(Math.min(HELD_FACTS, total - done), (index) => make(done + index));
    spent += await postAll(`${url}/v1/observations/batch`, bodies, 2);
  }
  return (1000 * total) / spent;
}
