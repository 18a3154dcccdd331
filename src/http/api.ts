import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { type Caller, requireTenant } from "../identity/caller.js";
import type { CheckpointRead, CheckpointWrite } from "../protocol/checkpoint.js";
import type { Erasure } from "../protocol/erasure.js";
import { SensusError } from "../protocol/errors.js";
import { ruleSchema } from "../protocol/rule.js";
import { nameText, parse, parseShape } from "../protocol/schema.js";
import type { Settings } from "../protocol/settings.js";
import type { SyncEndInput, SyncStartInput } from "../protocol/sync.js";
import type { Acknowledgement, HeartbeatInput } from "../protocol/upkeep.js";
import type { Runtime } from "../runtime/runtime.js";
import { withBuiltIns } from "../signals/built-in.js";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on every route that needs a key. */
    caller: Caller;
  }
}

type ById = { Params: { id: string } };

const batchBody = z.object({ observations: z.array(z.unknown()) });
const settingsBody = z.looseObject({ tenant_id: nameText.optional() });
const ruleBody = z.object({ tenant_id: nameText, rule: ruleSchema });

function bodyOf(request: FastifyRequest): unknown {
  if (request.body === undefined) throw new SensusError("INVALID_JSON", "The body is empty. Send JSON.");
  return request.body;
}

function syncIdOf({ headers }: FastifyRequest): string | undefined {
  return headers["sensus-sync-id"]?.toString();
}

/** The settings themselves, or wrapped as `GET` gives them. */
function settingsIn(request: FastifyRequest): Settings {
  const { tenant_id = request.caller.tenant, ...rest } = parseShape(settingsBody, bodyOf(request), "INVALID_ARGUMENT");
  requireTenant(request.caller, tenant_id);
  return (Object.keys(rest).join() === "settings" ? rest.settings : rest) as Settings;
}

export function apiRoutes(app: FastifyInstance, runtime: Runtime): void {
  app.post("/v1/observations", async (request) => {
    const [result] = await runtime.ingest(request.caller, [bodyOf(request)], syncIdOf(request));
    if (result?.status === "rejected") throw result.error;
    return result;
  });

  app.post("/v1/observations/batch", async (request) => {
    const { observations } = parseShape(batchBody, bodyOf(request), "INVALID_ARGUMENT");
    const results = (await runtime.ingest(request.caller, observations, syncIdOf(request))).map((result) =>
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

  app.get<{ Querystring: { built_in?: string } }>("/v1/signal-rules", async ({ caller, query }) => {
    const rules = await runtime.listRules(caller);
    return { rules: query.built_in === "true" ? withBuiltIns(rules) : rules };
  });

  app.delete<ById>("/v1/signal-rules/:id", async ({ caller, params }) => {
    await runtime.deleteRule(caller, params.id);
    return { deleted: true };
  });

  app.get("/v1/settings", async ({ caller }) => ({ settings: await runtime.getSettings(caller) }));

  app.put("/v1/settings", async (request) => ({
    settings: await runtime.putSettings(request.caller, settingsIn(request)),
  }));

  app.post("/v1/syncs", async (request, reply) => {
    const sync = await runtime.startSync(request.caller, bodyOf(request) as SyncStartInput);
    return reply.code(201).send({ sync });
  });

  app.post<ById>("/v1/syncs/:id/complete", async ({ caller, params, body = {} }) => ({
    sync: await runtime.completeSync(caller, params.id, body as SyncEndInput),
  }));

  app.get<ById>("/v1/syncs/:id", async ({ caller, params }) => ({ sync: await runtime.getSync(caller, params.id) }));

  app.delete<ById>("/v1/syncs/:id", async ({ caller, params }) => ({
    sync: await runtime.abortSync(caller, params.id),
  }));

  app.post<ById>("/v1/signals/:id/ack", async ({ caller, params, body = {} }) => ({
    signal: await runtime.acknowledge(caller, params.id, body as Acknowledgement),
  }));

  app.delete<ById>("/v1/signals/:id/ack", async ({ caller, params }) => ({
    signal: await runtime.acknowledge(caller, params.id, undefined),
  }));

  app.post("/v1/heartbeats", async (request) => {
    await runtime.heartbeat(request.caller, bodyOf(request) as HeartbeatInput);
    return {};
  });

  app.post("/v1/checkpoints", async (request) => {
    await runtime.writeCheckpoints(request.caller, bodyOf(request) as CheckpointWrite);
    return {};
  });

  app.post("/v1/checkpoints/read", (request) =>
    runtime.readCheckpoints(request.caller, bodyOf(request) as CheckpointRead),
  );

  app.post("/v1/erasures", (request) => runtime.erase(request.caller, bodyOf(request) as Erasure));

  app.post<ById>("/v1/tools/:id", ({ caller, params, body, id }) => runtime.callTool(caller, params.id, body, id));
}
