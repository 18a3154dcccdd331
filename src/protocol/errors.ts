export const STATUS_BY_CODE = {
  INVALID_JSON: 400,
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  SYNC_CONFLICT: 409,
  CORRECTION_CONFLICT: 409,
  PAYLOAD_TOO_LARGE: 413,
  INVALID_OBSERVATION: 422,
  RATE_LIMITED: 429,
  INTERNAL: 500,
  TEMPORARILY_UNAVAILABLE: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

export interface ErrorBody {
  code: ErrorCode;
  message: string;
  retryable: boolean;
  request_id: string;
  details?: Record<string, unknown>;
}

interface ErrorOptions {
  retryable?: boolean;
  details?: Record<string, unknown>;
  cause?: unknown;
}

/** An error whose message is written for the caller and safe to show. */
export class SensusError extends Error {
  override readonly name = "SensusError";
  readonly code: ErrorCode;
  readonly status: number;
  readonly retryable: boolean;
  readonly details: Record<string, unknown> | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorOptions = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.status = STATUS_BY_CODE[code];
    this.retryable = options.retryable ?? this.status >= 429;
    this.details = options.details;
  }

  toBody(requestId: string): ErrorBody {
    const { code, message, retryable, details } = this;
    return { code, message, retryable, request_id: requestId, ...(details && { details }) };
  }
}

/** Hides the text of anything that was not written for callers, such as a driver's error. */
export function toSensusError(error: unknown): SensusError {
  if (error instanceof SensusError) return error;
  return new SensusError("INTERNAL", "Sensus failed on this request. Try again; the server's log has the cause.", {
    cause: error,
  });
}
