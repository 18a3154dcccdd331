import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Producer } from "../client/producer.js";
import type { WorkConnection } from "../connectors/connection.js";
import { githubHooks } from "../connectors/github/hook.js";
import { gitlabHooks } from "../connectors/gitlab/hook.js";
import { jiraHooks } from "../connectors/jira/hook.js";
import type { HookReceiver } from "../connectors/kit/hook.js";
import { Recorder } from "../connectors/kit/record/recorder.js";
import { SensusError } from "../protocol/errors.js";
import { parseJsonBytes } from "../protocol/input.js";
import { LIMITS } from "../protocol/limits.js";
import { quote } from "../util/errors.js";
import type { Admission } from "./admission.js";

export interface Hook {
  connection: WorkConnection;
  producer: Producer;
  /** Without one, the connection takes no hooks. */
  secret: string | undefined;
}

type HookRoute = { Params: { connection: string }; Body: Buffer | undefined };

export const RECEIVERS: Record<WorkConnection["type"], HookReceiver> = {
  gitlab: gitlabHooks,
  github: githubHooks,
  jira: jiraHooks,
};

/** GitHub's default is a form with the JSON in one field. */
function payloadIn(body: Buffer): unknown {
  const isForm = body.subarray(0, 8).toString() === "payload=";
  return parseJsonBytes(isForm ? Buffer.from(new URLSearchParams(body.toString()).get("payload") ?? "") : body);
}

export function hookRoutes(app: FastifyInstance, hooks: readonly Hook[], admission: Admission): void {
  function authenticate({ params, headers }: FastifyRequest<HookRoute>, body?: Buffer): Hook {
    const hook = hooks.find(({ connection }) => connection.name === params.connection);
    if (!hook)
      throw new SensusError(
        "NOT_FOUND",
        `No connection that takes hooks is named ${quote(params.connection)}. Add it to sensus.yaml and restart.`,
      );
    const fault = hook.secret
      ? RECEIVERS[hook.connection.type].faultIn(headers, hook.secret, body)
      : "This connection has no secret, so it takes no hooks. Set the variable that its webhook_secret_env names.";
    if (fault) throw new SensusError("UNAUTHENTICATED", fault);
    return hook;
  }

  // Also before the body is read, which turns most strangers away without taking in 25 MB.
  const onRequest = async (request: FastifyRequest<HookRoute>): Promise<void> => void authenticate(request);

  app.post<HookRoute>("/hooks/:connection", { bodyLimit: LIMITS.hookBodyBytes, onRequest }, async (request) => {
    const { body = Buffer.alloc(0), headers } = request;
    const { connection, producer } = authenticate(request, body);
    // Apart from the tenant's other writes, since a vendor does not send a refused hook again.
    const delivered = await admission.admit(`\0${connection.name}`, body.length, async () => {
      const report = RECEIVERS[connection.type].toReport(payloadIn(body), connection, headers);
      return report && new Recorder(connection, producer).record([report], false);
    });
    return delivered?.isFollowed
      ? { status: "delivered", accepted: delivered.accepted, duplicates: delivered.duplicates }
      : { status: "ignored" };
  });
}
