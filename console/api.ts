import type { AnswerTo, ToolName } from "../src/protocol/answers/index.js";

const STORED = "sensus-key";
/** A person's screen has more room than an agent's context, so the console asks for the largest pages. */
const ROOMY = { max_tokens: 20_000, limit: 200 };

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export function storedKey(): string | null {
  return sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);
}

/** Keeps the key for this tab only or, with `stays`, for this browser. A null key signs out. */
export function storeKey(key: string | null, stays = false): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED);
  if (key) (stays ? localStorage : sessionStorage).setItem(STORED, key);
}

export async function request(
  method: string,
  path: string,
  body?: object,
  key: string | null = storedKey(),
): Promise<Response> {
  if (key && /[^ -~]/.test(key)) throw new ApiError("That is no key: it holds characters that none has.", 401);
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() =>
    Promise.reject(new ApiError("Sensus cannot be reached.", 0)),
  );
  if (reply.ok) return reply;
  if (reply.status === 401 && key === storedKey()) dispatchEvent(new Event("signed-out"));
  const failure = await reply.json().catch(() => undefined);
  throw new ApiError(failure?.error?.message ?? `The server answered ${reply.status}.`, reply.status);
}

export async function call<Body>(method: string, path: string, body?: object): Promise<Body> {
  return (await request(method, path, body)).json();
}

function tool<Name extends ToolName, Args extends object>(name: Name, args: Args): Promise<AnswerTo<Name, Args>> {
  return call("POST", `/v1/tools/${name}`, { ...ROOMY, ...args });
}

/** Joins two pages of an answer: the later one continues the lists and maps of the earlier one. */
function merged<Value>(earlier: Value, later: Value): Value {
  if (Array.isArray(earlier) && Array.isArray(later)) return [...earlier, ...later] as Value;
  if (typeof earlier !== "object" || typeof later !== "object" || !earlier || !later) return later ?? earlier;
  const before = new Map(Object.entries(earlier));
  return {
    ...earlier,
    ...Object.fromEntries(Object.entries(later).map(([key, value]) => [key, merged(before.get(key), value)])),
  };
}

/** Reads up to `count` pages as one answer. If there are more, the answer still has a cursor. */
export async function pages<Name extends ToolName, Args extends object>(
  name: Name,
  args: Args,
  count: number,
): Promise<AnswerTo<Name, Args>> {
  let answer = await tool(name, args);
  for (let page = 1; page < count && answer.meta.next_cursor; page++) {
    const next = await tool<Name, Args>(name, { ...args, cursor: answer.meta.next_cursor });
    answer = { ...merged(answer, next), meta: next.meta };
  }
  return answer;
}
