import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { SensusError } from "../protocol/errors.js";
import { reportError } from "../runtime/report.js";

/** Gives Fastify's own refusals the protocol's form. */
function translate(error: FastifyError | SensusError, request: FastifyRequest): unknown {
  if (error instanceof SensusError) return error;
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    return new SensusError(
      "PAYLOAD_TOO_LARGE",
      `The body is larger than ${request.routeOptions.bodyLimit} bytes. Send less at a time.`,
    );
  }
  const isCallers = error.statusCode !== undefined && error.statusCode < 500;
  return isCallers
    ? new SensusError("INVALID_ARGUMENT", `The request cannot be read: ${error.message.slice(0, 200)}`)
    : error;
}

export function sendError(failure: FastifyError | SensusError, request: FastifyRequest, reply: FastifyReply): void {
  const { status, error } = reportError(translate(failure, request), request.id);
  if (status === 401) reply.header("www-authenticate", 'Bearer realm="sensus"');
  if (status === 503) reply.header("retry-after", "1");
  reply.code(status).send({ error });
}
