import { z } from "zod";
import { REPLIES } from "../../src/http/replies.js";
import { ROUTES } from "../../src/http/routes.js";
import { findTool } from "../../src/tools/index.js";

function check(what: string, schema: z.ZodType, value: unknown) {
  const { error } = schema.safeParse(value);
  if (error)
    throw new Error(`${what} breaks its schema:\n${z.prettifyError(error)}\n${JSON.stringify(value).slice(0, 2000)}`);
}

/** A clipped answer has markers in place of what was cut, so it is not held to the schema. */
export function checkAnswer(tool: string, answer: any) {
  if (!answer.meta.hint) check(`The answer of ${tool}`, findTool(tool).output, answer);
}

/** Checks a reply of the API. Other paths, such as hooks and probes, have no schema. */
export function checkReply(method: string, url: string, { status, body }: { status: number; body: unknown }) {
  const [path] = url.split("?");
  const route = ROUTES.find(
    (one) => one.method === method && new RegExp(`^${one.path.replace("*", ".*").replace(":id", "[^/]*")}$`).test(path),
  );
  if (!route) return;
  if (status < 300 && path.startsWith("/v1/tools/")) checkAnswer(path.slice("/v1/tools/".length), body);
  else check(`The reply to ${method} ${path}`, status < 300 ? route.reply : REPLIES.error, body);
}
