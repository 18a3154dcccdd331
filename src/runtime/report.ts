import { type ErrorBody, messageOf, toSensusError } from "../protocol/errors.js";

/** The error as a caller gets it. What it hides goes to standard error, under the same request id. */
export function reportError(error: unknown, requestId: string): { status: number; error: ErrorBody } {
  const failure = toSensusError(error);
  if (failure.status >= 500) {
    const { cause } = failure;
    console.error(
      `${requestId} ${failure.code}: ${failure.code === "INTERNAL" && cause instanceof Error ? cause.stack : messageOf(cause)}`,
    );
  }
  return { status: failure.status, error: failure.toBody(requestId) };
}
