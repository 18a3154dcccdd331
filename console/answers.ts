import type { EntityRef, EvidenceRef, SourceRef } from "../src/protocol/observation.js";
import type { Severity, SignalStatus } from "../src/protocol/signal.js";

// The parts of the tools' answers that the console shows.

export type { EntityRef, EvidenceRef, Observation, SourceRef } from "../src/protocol/observation.js";
export type { Severity, Signal, SignalStatus } from "../src/protocol/signal.js";
export type { Rule } from "../src/signals/rule.js";

export interface Paged {
  meta: { as_of: string; next_cursor?: string };
}

export interface Listing<Item> extends Paged {
  items?: Item[];
}

export interface Caller {
  name: string;
  tenant_id: string;
  roles: string[];
  principals: string[];
  clearance: string;
}

export interface Summary {
  signal_id: string;
  type: string;
  severity: Severity;
  status: SignalStatus;
  title: string;
  subject: EntityRef;
  subject_name?: string;
  opened_at: string;
  rule_id?: string;
}

/** Many Signals of one rule. */
export interface Pile extends Pick<Summary, "type" | "severity" | "status" | "rule_id"> {
  count: number;
  dormant?: number;
  owner?: EntityRef;
  owners?: number;
  examples?: Pick<Summary, "signal_id" | "subject" | "subject_name">[];
}

export interface Briefing extends Paged {
  quiet: boolean;
  signals?: (Summary | Pile)[];
  stale_sources?: Summary[];
}

export interface Transition {
  at: string;
  status: SignalStatus;
  severity: Severity;
  description?: string;
  note?: string;
}

export interface Entity extends EntityRef {
  name?: string;
  lifecycle?: string;
  updated_at?: string;
  attributes?: Record<string, unknown>;
  evidence?: EvidenceRef[];
  provenance?: { fields: string[]; source: SourceRef; occurred_at: string; observation_id: string }[];
}

export interface Claim {
  source: SourceRef;
  value: unknown;
  occurred_at: string;
}

export interface Edge {
  direction: "outgoing" | "incoming";
  relation: string;
  subject: EntityRef;
  target: EntityRef;
}

export interface Inspection extends Paged {
  entity: Entity;
  state?: (Claim & { field: string; evidence: EvidenceRef[] })[];
  conflicts?: { field: string; claims: Claim[] }[];
  relations?: Edge[];
  metric_changes?: {
    metric: string;
    dimensions?: object;
    current: number;
    baseline?: number;
    unit: string;
    occurred_at: string;
  }[];
  review_wait?: {
    recent?: number;
    usual?: number;
    unit?: string;
    recent_reviews?: number;
    usual_reviews?: number;
    smallest_detectable_slowdown?: string;
    note?: string;
  };
}

/** An item of a timeline, or of a Signal's evidence. */
export interface Fact {
  observation_id: string;
  occurred_at: string;
  subject?: EntityRef;
  source?: SourceRef;
  data: Record<string, unknown>;
}

export interface Bucket {
  from: string;
  value: number;
  count: number;
  unit: string;
}

export interface Source {
  id: string;
  status: "ok" | "stale";
  last_fact_at?: string;
  expect_every?: string;
  error?: string;
  signal_id?: string;
}
