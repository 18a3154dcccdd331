import type { Dimensions, EntityRef, EvidenceRef } from "./observation.js";

/** Least to most severe. */
export const SEVERITIES = ["info", "warning", "critical"] as const;
export type Severity = (typeof SEVERITIES)[number];

export type SignalStatus = "open" | "acknowledged" | "resolved";

export interface ValueChange {
  direction: "up" | "down" | "changed";
  current: number;
  baseline?: number;
  delta?: number;
  /** Null when the baseline is zero. */
  delta_percent?: number | null;
  unit: string;
}

export interface Signal {
  signal_id: string;
  tenant_id: string;
  type: string;
  subject: EntityRef;
  status: SignalStatus;
  severity: Severity;
  title: string;
  description: string;
  confidence: number;
  detected_at: string;
  opened_at: string;
  updated_at: string;
  change?: ValueChange;
  /** What `compare` needs to show the samples. */
  series?: { metric: string; dimensions?: Dimensions };
  /** Of a shift: since when, over how many samples and authors, and the repositories that contribute most. */
  details?: Record<string, unknown>;
  acknowledgement?: { at: string; note?: string; until?: string };
  detection: { method: "rule" | "statistical"; definition: unknown; evaluated_at: string };
  evidence: EvidenceRef[];
}
