// The console bundles this file, so it must import no code that needs zod or Node.

export type { Signal, ValueChange } from "./answers/signal.js";

/** The severities run from least to most severe. */
export const SEVERITIES = ["info", "warning", "critical"] as const;
export type Severity = (typeof SEVERITIES)[number];

export const SIGNAL_STATUSES = ["open", "acknowledged", "resolved"] as const;
export type SignalStatus = (typeof SIGNAL_STATUSES)[number];

/** A Signal below this severity is reported, but wakes no one unless they ask for it. */
export const WAKING_SEVERITY: Severity = "warning";

export function isAtLeast(severity: Severity, least: Severity): boolean {
  return SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(least);
}

/** `quiet`, `sensus wake` and notifications all decide by this, so that they cannot disagree about a Signal. */
export function isWorthWaking(
  { status, severity }: { status: SignalStatus; severity: Severity },
  least: Severity = WAKING_SEVERITY,
): boolean {
  return status === "open" && isAtLeast(severity, least);
}
