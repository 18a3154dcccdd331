import { canonicalJson, numericDigest } from "../protocol/json.js";
import type { Dimensions, EvidenceRef, Observation, ObservationOf } from "../protocol/observation.js";
import { type Claim, type FactOrder, SLOT, type Slot, sortKey } from "./claim.js";

/** A fact with its place in the log and its interned ids. */
export interface PlacedFact extends FactOrder {
  observation: Observation;
  subject: number;
  policy: number;
  /** A relation's target, else 0. */
  target: number;
}

/** A subject's history has one track for the timeline, and one for the other facts that a replay must find. */
export const TRACK = { timeline: 0, structure: 1 } as const;

export interface Series {
  subject: number;
  key: number;
  metric: string;
  unit: string;
  dimensions: Dimensions;
}

export interface NewClaim extends Claim {
  sortKey: string;
}

/** All that one fact adds to the projections. */
export interface FactRows {
  claims: NewClaim[];
  history?: { track: number; slot: Slot; name: string };
  sample?: { series: Series; value: number };
  evidence: { key: number; resolvable: number }[];
}

export function evidenceKey(ref: string, version?: string): number {
  return numericDigest(version === undefined ? ref : `${ref}\0${version}`);
}

function evidenceRows({ ref, version, resolver }: EvidenceRef): FactRows["evidence"] {
  const keys = version === undefined ? [evidenceKey(ref)] : [evidenceKey(ref), evidenceKey(ref, version)];
  return keys.map((key) => ({ key, resolvable: resolver ? 1 : 0 }));
}

function seriesOf(subject: number, { data }: ObservationOf<"metric.observed">): Series {
  const { metric, unit, dimensions = {} } = data;
  return { subject, key: numericDigest(canonicalJson([metric, unit, dimensions])), metric, unit, dimensions };
}

/** The fold: a pure function of one fact. Claims are then kept or dropped by their order alone. */
export function foldFact({ observation, subject, policy, target, at, seq, pos }: PlacedFact): FactRows {
  const rows: FactRows = { claims: [], evidence: observation.evidence?.flatMap(evidenceRows) ?? [] };
  const claim = (slot: Slot, name: string, value: unknown, item = 0, key = sortKey(value)): void => {
    const json = value === undefined ? null : JSON.stringify(value);
    rows.claims.push({ subject, slot, name, item, policy, at, seq, pos, value: json, sortKey: key });
  };
  claim(SLOT.seen, "", at);

  switch (observation.kind) {
    case "entity.observed": {
      const { name, lifecycle, attributes = {} } = observation.data;
      if (name !== undefined) claim(SLOT.name, "", name);
      if (lifecycle !== undefined) claim(SLOT.lifecycle, "", lifecycle);
      for (const [key, value] of Object.entries(attributes)) {
        if (value !== undefined) claim(SLOT.attribute, key, value ?? undefined);
      }
      rows.history = { track: TRACK.structure, slot: SLOT.attribute, name: "" };
      break;
    }
    case "relation.observed": {
      const { relation, status, attributes = {} } = observation.data;
      if (status === "active") claim(SLOT.relation, relation, attributes, target, "active");
      else claim(SLOT.relation, relation, undefined, target);
      rows.history = { track: TRACK.structure, slot: SLOT.relation, name: relation };
      break;
    }
    case "state.observed": {
      const { field, operation, value } = observation.data;
      claim(SLOT.state, field, operation === "set" ? value : undefined);
      rows.history = { track: TRACK.timeline, slot: SLOT.state, name: field };
      break;
    }
    case "event.occurred":
      claim(SLOT.event, observation.data.type, true);
      rows.history = { track: TRACK.timeline, slot: SLOT.event, name: observation.data.type };
      break;
    case "metric.observed": {
      const series = seriesOf(subject, observation);
      const { metric, unit, dimensions, key } = series;
      // Sorted by unit, so that the vocabulary finds a metric's units in the index.
      claim(SLOT.series, metric, { unit, dimensions }, key, sortKey(unit));
      rows.sample = { series, value: observation.data.value };
      break;
    }
  }
  return rows;
}
