import { sourceKey } from "../../access/policy.js";
import type { FactOrder, LoggedFact } from "../../log/facts.js";
import { directiveIn, RECONCILER } from "../../protocol/control.js";
import type { Dimensions, EvidenceRef, Observation, ObservationOf, SourceRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { isAlias } from "../../protocol/vocabulary.js";
import { boundedCache } from "../../util/cache.js";
import { remembered } from "../../util/collections.js";
import { canonicalJson, numericDigest } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import { type Claim, type PresenceReport, SLOT, type Slot, sortKey } from "../claim.js";

/**
 * The three parts of a subject's history: events and state changes, entity and relation entries, and corrected or
 * erased facts. Together they list every entry about the subject except samples, so those can be found without scanning
 * the log.
 */
export const TRACK = { timeline: 0, structure: 1, withdrawn: 2 } as const;

export interface StoredSeries {
  subjectId: number;
  key: number;
  metric: string;
  unit: string;
  dimensions: Dimensions;
}

export interface NewClaim extends Claim {
  sortKey: string;
}

export interface HistoryRow extends FactOrder {
  subjectId: number;
  policy: number;
  track: number;
  slot: Slot;
  name: string;
  item: number;
  /**
   * A digest of a state's value or an event's actor, or 0. It lets measures compare those without reading the facts.
   */
  detail: number;
}

/** All that one log entry adds to the projections. */
export interface Rows {
  claims: NewClaim[];
  history: HistoryRow[];
  sample?: FactOrder & { series: StoredSeries; subjectId: number; policy: number; value: number; aggregated: number };
  evidence: { key: number; resolvable: number; at: Micros; pos: number }[];
}

/** A log entry: a source still has, or no longer has, the subject that it reported in this observation. */
export interface Presence {
  source: SourceRef;
  observation_id: string;
  present: boolean;
}

type EntryPlace = Pick<LoggedFact, "subjectId" | "policy" | "pos" | "receivedAt">;

export function evidenceKey(ref: string, version?: string): number {
  return numericDigest(version === undefined ? ref : `${ref}\0${version}`);
}

const DIGESTS_KEPT = 10_000;
const LONGEST_KEPT = 200;
const digests = boundedCache<string, number>(DIGESTS_KEPT);

/** Hashing is slow beside the rest of the fold, and most facts repeat the same few states, actors and series. */
function rememberedDigest(value: unknown): number {
  const text = JSON.stringify(value);
  const compute = (): number => numericDigest(canonicalJson(value));
  return text.length <= LONGEST_KEPT ? remembered(digests, text, compute) : compute();
}

export function detailOf(value: unknown): number {
  return value === undefined ? 0 : rememberedDigest(value);
}

export function keyOfSeries(metric: string, unit: string, dimensions: Dimensions): number {
  return rememberedDigest([metric, unit, dimensions]);
}

function seriesOf(subjectId: number, { data }: ObservationOf<"metric.observed">): StoredSeries {
  const { metric, unit, dimensions = {} } = data;
  return { subjectId, key: keyOfSeries(metric, unit, dimensions), metric, unit, dimensions };
}

/** Presence is ordered by the log and not by `occurred_at`, so the claim is dated by its time of receipt. */
function presenceClaim(
  { subjectId, policy, pos, receivedAt }: EntryPlace,
  { source, observation_id, present }: Presence,
): NewClaim {
  const [value, key] = [
    JSON.stringify([observation_id, present] satisfies PresenceReport),
    present ? sourceKey(source) : "",
  ];
  return {
    subjectId,
    slot: SLOT.reported,
    name: "",
    item: 0,
    policy,
    at: receivedAt,
    seq: 0,
    pos,
    value,
    sortKey: key,
  };
}

export function foldPresence(place: EntryPlace, presence: Presence): Rows {
  const claim = presenceClaim(place, presence);
  return { claims: [claim], history: [{ ...claim, track: TRACK.structure, detail: 0 }], evidence: [] };
}

class FactRows implements Rows {
  readonly claims: NewClaim[] = [];
  readonly history: HistoryRow[] = [];
  readonly evidence: Rows["evidence"] = [];
  sample: Rows["sample"];

  constructor(private readonly fact: LoggedFact) {}

  claim(slot: Slot, name: string, value: unknown, item = 0, key = sortKey(value)): void {
    const { subjectId, policy, at, seq, pos } = this.fact;
    const json = value === undefined ? null : JSON.stringify(value);
    this.claims.push({ subjectId, slot, name, item, policy, at, seq, pos, value: json, sortKey: key });
  }

  list(track: number, slot: Slot, name = "", item = 0, detail = 0): void {
    const { subjectId, policy, at, seq, pos } = this.fact;
    this.history.push({ subjectId, policy, at, seq, pos, track, slot, name, item, detail });
  }

  cite({ ref, version, resolver }: EvidenceRef): void {
    const { at, pos } = this.fact;
    const resolvable = resolver ? 1 : 0;
    this.evidence.push({ key: evidenceKey(ref), resolvable, at, pos });
    if (version !== undefined) this.evidence.push({ key: evidenceKey(ref, version), resolvable, at, pos });
  }
}

function foldContent(
  rows: FactRows,
  { subjectId, policy, target, at, seq, pos }: LoggedFact,
  observation: Observation,
): void {
  if (observation.kind !== "relation.observed" || !isAlias(observation.subject)) rows.claim(SLOT.seen, "", at);
  switch (observation.kind) {
    case "entity.observed": {
      const { name, lifecycle, attributes = {} } = observation.data;
      if (name !== undefined) rows.claim(SLOT.name, "", name);
      if (lifecycle !== undefined) rows.claim(SLOT.lifecycle, "", lifecycle);
      for (const [key, value] of Object.entries(attributes)) {
        if (value !== undefined) rows.claim(SLOT.attribute, key, value ?? undefined);
      }
      rows.list(TRACK.structure, SLOT.attribute);
      return;
    }
    case "relation.observed": {
      const { relation, status, attributes = {} } = observation.data;
      if (status === "active") rows.claim(SLOT.relation, relation, attributes, target, "active");
      else rows.claim(SLOT.relation, relation, undefined, target);
      rows.list(TRACK.structure, SLOT.relation, relation, target);
      return;
    }
    case "state.observed": {
      const { field, operation, value } = observation.data;
      rows.claim(SLOT.state, field, operation === "set" ? value : undefined);
      rows.list(TRACK.timeline, SLOT.state, field, 0, detailOf(operation === "set" ? value : undefined));
      return;
    }
    case "event.occurred": {
      const { type, actor } = observation.data;
      rows.claim(SLOT.event, type, true);
      rows.list(TRACK.timeline, SLOT.event, type, 0, detailOf(actor && refKey(actor)));
      return;
    }
    case "metric.observed": {
      const series = seriesOf(subjectId, observation);
      const { metric, unit, dimensions, key } = series;
      // The unit is the sort key, so that the vocabulary can list a metric's units from the index.
      rows.claim(SLOT.series, metric, { unit, dimensions }, key, sortKey(unit));
      const { value, interval, aggregation = "gauge" } = observation.data;
      rows.sample = {
        series,
        subjectId,
        policy,
        at,
        seq,
        pos,
        value,
        aggregated: Number(Boolean(interval) || aggregation !== "gauge"),
      };
    }
  }
}

/**
 * The fold: turns one fact into the rows that it adds to the projections. It reads nothing else, and a claim is kept or
 * dropped only by its `FactOrder`, so the order in which facts arrive does not matter.
 *
 * A corrected or erased fact adds no content, but still counts as its source's report of the entity. An erased fact
 * also keeps its access restriction (stored as `gate`), since erasing it must not reveal what it hid.
 */
export function foldFact(fact: LoggedFact): Rows {
  const { kind, id, observation, remains, correctedAt } = fact;
  const rows = new FactRows(fact);
  if (kind === "entity.observed" && remains.source.system !== RECONCILER.system) {
    rows.claims.push(presenceClaim(fact, { source: remains.source, observation_id: id, present: true }));
  }
  if (remains.gate && !correctedAt) {
    rows.claim(SLOT.restriction, "", remains.gate, 0, "gate");
    rows.list(TRACK.structure, SLOT.restriction);
  }
  if (!observation || correctedAt) {
    rows.list(TRACK.withdrawn, SLOT.seen);
    return rows;
  }
  for (const cited of observation.evidence ?? []) rows.cite(cited);
  // A control event is about other facts or a source, so it does not make its subject exist.
  if (observation.kind === "event.occurred" && observation.data.type.startsWith("sensus.")) {
    rows.list(TRACK.timeline, SLOT.control, observation.data.type);
    const directive = directiveIn(observation);
    if (directive) {
      rows.claim(SLOT.directive, observation.data.type, directive, 0, "directive");
      rows.list(TRACK.structure, SLOT.directive, observation.data.type);
    }
  } else foldContent(rows, fact, observation);
  return rows;
}
