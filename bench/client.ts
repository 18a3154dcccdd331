import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";

export const KEY = "benchmark-key";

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
