import { type ErrorBody, messageOf, SensusError } from "../protocol/errors.js";

const REPLY_WAIT_MS = 60_000;

/** Calls a server's API with the key from the environment. */
export async function callServer<Reply>(url: string, method: string, path: string, body?: object): Promise<Reply> {
  const key = process.env.SENSUS_API_KEY?.trim();
  if (!key) throw new Error("Set SENSUS_API_KEY to a key of that server.");
  const reply = await fetch(url.replace(/\/+$/, "") + path, {
    method,
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.timeout(REPLY_WAIT_MS),
  }).catch((error: Error) => Promise.reject(new Error(`Cannot reach ${url}: ${messageOf(error.cause ?? error)}`)));
  const answer = (await reply.json().catch(() => undefined)) as { error?: ErrorBody } | undefined;
  if (answer?.error?.code) throw new SensusError(answer.error.code, answer.error.message);
  if (!reply.ok || !answer) throw new Error(`${url} answered ${reply.status}, and not as a Sensus server does.`);
  return answer as Reply;
}
