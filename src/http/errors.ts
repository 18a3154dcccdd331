import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { SensusError } from "../protocol/errors.js";
import { type OnFault, reportError } from "../runtime/report.js";
import { type AuthOptions, challenge } from "./auth.js";

/** Converts Fastify's own refusals into the protocol's errors. */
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

export function errorSender(
  options: AuthOptions,
  onFault: OnFault,
): (failure: FastifyError | SensusError, request: FastifyRequest, reply: FastifyReply) => void {
  return (failure, request, reply) => {
    const { status, error } = reportError(translate(failure, request), request.id, onFault);
    request.errorCode = error.code;
    if (status === 401) reply.header("www-authenticate", challenge(request, options));
    if (status === 429 || status === 503) {
      // Fastify would close the connection after a body that was cut off, and its sender might then miss this reply.
      reply.header("retry-after", "1").removeHeader("connection");
    }
    reply.code(status).send({ error });
  };
}
