import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Connection } from "../connectors/connection.js";
import { gitlabHooks } from "../connectors/gitlab/hook.js";
import type { HookReceiver } from "../connectors/hook.js";
import type { Caller } from "../identity/caller.js";
import { quote, SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { Runtime } from "../runtime/runtime.js";

export interface Hook {
  connection: Connection;
  /** Without one, the connection takes no hooks. */
  secret: string | undefined;
}

type HookRoute = { Params: { connection: string } };

const RECEIVERS: Record<Connection["type"], HookReceiver> = { gitlab: gitlabHooks };

export function hookRoutes(app: FastifyInstance, runtime: Runtime, writer: Caller, hooks: readonly Hook[]): void {
  function authenticate({ params, headers }: FastifyRequest<HookRoute>): Connection {
    const hook = hooks.find(({ connection }) => connection.name === params.connection);
    if (!hook)
      throw new SensusError(
        "NOT_FOUND",
        `No connection is named ${quote(params.connection)}. Add it to sensus.yaml and restart.`,
      );
    if (!hook.secret) {
      throw new SensusError(
        "UNAUTHENTICATED",
        "This connection has no secret, so it takes no hooks. Set the variable that its webhook_secret_env names.",
      );
    }
    const receiver = RECEIVERS[hook.connection.type];
    if (!receiver.isAuthentic(headers, hook.secret)) throw new SensusError("UNAUTHENTICATED", receiver.mend);
    return hook.connection;
  }

  // Also before the body is read, so that a stranger cannot make the server parse 25 MB.
  const onRequest = async (request: FastifyRequest<HookRoute>): Promise<void> => void authenticate(request);

  app.post<HookRoute>("/hooks/:connection", { bodyLimit: LIMITS.hookBodyBytes, onRequest }, async (request) => {
    const connection = authenticate(request);
    const delivery = { connection, tenant: writer.tenant, receivedAt: runtime.clock() };
    const results = await runtime.deliver(writer, RECEIVERS[connection.type].toObservations(request.body, delivery));
    for (const result of results) {
      // An id comes from the vendor's object, so a conflict is the same thing told in other words, as after a rename.
      if (result.status === "rejected" && result.error.code !== "CONFLICT") throw result.error;
    }
    const accepted = results.filter(({ status }) => status === "accepted").length;
    return results.length === 0
      ? { status: "ignored" }
      : { status: "delivered", accepted, duplicates: results.length - accepted };
  });
}
