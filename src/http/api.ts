import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { type Caller, requireTenant } from "../identity/caller.js";
import { SensusError } from "../protocol/errors.js";
import { ruleSchema } from "../protocol/rule.js";
import { nameText, parse, parseShape } from "../protocol/schema.js";
import type { Runtime } from "../runtime/runtime.js";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on every route that needs a key. */
    caller: Caller;
  }
}

type ById = { Params: { id: string } };

const batchBody = z.object({ observations: z.array(z.unknown()) });
const ruleBody = z.object({ tenant_id: nameText, rule: ruleSchema });

function bodyOf(request: FastifyRequest): unknown {
  if (request.body === undefined) throw new SensusError("INVALID_JSON", "The body is empty. Send JSON.");
  return request.body;
}

export function apiRoutes(app: FastifyInstance, runtime: Runtime): void {
  app.post("/v1/observations", async (request) => {
    const [result] = await runtime.ingest(request.caller, [bodyOf(request)]);
    if (result?.status === "rejected") throw result.error;
    return result;
  });

  app.post("/v1/observations/batch", async (request) => {
    const { observations } = parseShape(batchBody, bodyOf(request), "INVALID_ARGUMENT");
    const results = (await runtime.ingest(request.caller, observations)).map((result) =>
      result.status === "rejected" ? { ...result, error: result.error.toBody(request.id) } : result,
    );
    const rejected = results.filter(({ status }) => status === "rejected").length;
    return { accepted: results.length - rejected, rejected, results };
  });

  // A wildcard, so that an id may hold slashes whether or not they are encoded.
  app.get<{ Params: { "*": string } }>("/v1/observations/*", async ({ caller, params }) => ({
    observation: await runtime.getObservation(caller, params["*"]),
  }));

  app.post("/v1/signal-rules", async (request) => {
    const { tenant_id, rule } = parse(ruleBody, bodyOf(request));
    requireTenant(request.caller, tenant_id);
    return { rule: await runtime.putRule(request.caller, rule) };
  });

  app.get("/v1/signal-rules", async ({ caller }) => ({ rules: await runtime.listRules(caller) }));

  app.delete<ById>("/v1/signal-rules/:id", async ({ caller, params }) => {
    await runtime.deleteRule(caller, params.id);
    return { deleted: true };
  });

  app.post<ById>("/v1/tools/:id", ({ caller, params, body, id }) => runtime.callTool(caller, params.id, body, id));
}
