import type { FastifyReply, FastifyRequest } from "fastify";
import pino, { type Logger } from "pino";
import { inertLines } from "../util/text.js";

export type { Logger };

const BACKLOG_BYTES = 16 * 1024 * 1024;

export const SILENT: Logger = pino({ enabled: false });

/** Logs JSON lines to standard error. If nothing reads them, they are dropped so that the server does not stall. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: null,
      // JSON leaves some control characters raw, and a log is often read in a terminal.
      hooks: { streamWrite: inertLines },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    pino.destination({ fd: 2, sync: false, maxLength: BACKLOG_BYTES }),
  );
}

/** Logs a request's route and error code, never its URL or error message, because those may quote a fact. */
export function logRequest(log: Logger, request: FastifyRequest, reply: FastifyReply): void {
  const { id: request_id, method, caller, errorCode: code, routeOptions } = request;
  const status = reply.statusCode;
  const level = status < 400 && routeOptions.config.isRoutine ? "debug" : "info";
  if (!log.isLevelEnabled(level)) return;
  const ms = Math.round(reply.elapsedTime * 10) / 10;
  log[level](
    { request_id, method, route: routeOptions.url, status, code, ms, tenant: caller?.tenant, caller: caller?.name },
    "request",
  );
}
