import { type ErrorBody, type SensusError, toSensusError } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import { inertLines } from "../util/text.js";

export type OnFault = (fault: { request_id: string; code: string; cause: string }) => void;

const toStandardError: OnFault = ({ request_id, code, cause }) =>
  console.error(inertLines(`${request_id} ${code}: ${cause}`));

export function causeOf({ code, cause, message }: SensusError): string {
  return code === "INTERNAL" && cause instanceof Error ? String(cause.stack) : messageOf(cause ?? message);
}

/**
 * Returns the error as the caller gets it. The hidden cause of a server fault goes to `onFault`, under the same request
 * id.
 */
export function reportError(
  error: unknown,
  requestId: string,
  onFault: OnFault = toStandardError,
): { status: number; error: ErrorBody } {
  const failure = toSensusError(error);
  if (failure.status >= 500) onFault({ request_id: requestId, code: failure.code, cause: causeOf(failure) });
  return { status: failure.status, error: failure.toBody(requestId) };
}
