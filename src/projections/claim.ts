import { sourceKey } from "../access/policy.js";
import type { View } from "../access/view.js";
import { raw, type Sql } from "../db/sql.js";
import type { FactOrder } from "../log/facts.js";
import { newestFirst } from "../log/facts.js";
import type { SourceRef } from "../protocol/observation.js";
import { groupBy } from "../util/collections.js";
import { canonicalJson } from "../util/json.js";

/** The part of a subject that a claim is about. The numbers are stored, so they must never change. */
export const SLOT = {
  /** Facts claim this slot to record that their subject exists and when it was last heard of. */
  seen: 0,
  name: 1,
  lifecycle: 2,
  /** Whether a source still reports the subject. The value is a `PresenceReport`. */
  reported: 3,
  attribute: 4,
  state: 5,
  /** The claim's `item` is the subject id of the relation's target. */
  relation: 6,
  /** The claim's `item` is the series key. */
  series: 7,
  event: 8,
  restriction: 9,
  /** Control events have this slot in `history`. They make no claim in it. */
  control: 10,
  /** The value is a `Directive`, which binds every reader. */
  directive: 11,
} as const;

export type Slot = (typeof SLOT)[keyof typeof SLOT];

/** The latest thing said about one slot of one subject under one policy. */
export interface Claim extends FactOrder {
  subjectId: number;
  slot: Slot;
  name: string;
  item: number;
  policy: number;
  /** The value as JSON, or null if it was cleared, unset or made inactive. */
  value: string | null;
}

export const CLAIM_COLUMNS: Sql = raw(
  `c.subject AS "subjectId", c.slot, c.name, c.item, c.policy, c.at, c.seq, c.pos, c.value`,
);

/**
 * Picks each source's latest claim on one slot, and puts the winner first. Sources are ordered by `rankOf`, and then by
 * time.
 */
export function rankClaims<Row extends FactOrder & { policy: number }>(
  view: View,
  claims: [Row, ...Row[]],
  rankOf: (source: SourceRef) => number = () => 0,
): [Row, ...Row[]] {
  if (claims.length === 1) return claims;
  const sourceOf = (claim: Row): SourceRef => view.policy(claim.policy).source;
  const bySource = groupBy(claims.toSorted(newestFirst), (claim) => sourceKey(sourceOf(claim)));
  const latest = Array.from(bySource.values(), ([claim]) => claim);
  // `seq` is left out here, because sequence numbers of different sources cannot be compared.
  return latest.sort((a, b) => rankOf(sourceOf(a)) - rankOf(sourceOf(b)) || b.at - a.at || b.pos - a.pos) as [
    Row,
    ...Row[],
  ];
}

/** A source's last report of a subject, and whether a sync has since found the subject gone. */
export type PresenceReport = [observationId: string, isPresent: boolean];

export function reportIn(claim: Claim): PresenceReport {
  return claimedValue(claim) as PresenceReport;
}

export function claimedValue(claim: Claim | undefined): unknown {
  return claim?.value == null ? undefined : JSON.parse(claim.value);
}

export const SORT_KEY_TEXT_LENGTH = 200;
const float = Buffer.alloc(8);

/**
 * Encodes a value as text that sorts as the value does, so that one index serves every type. The first letter gives the
 * type, long text is cut, and a missing value is the empty key.
 */
export function sortKey(value: unknown): string {
  if (value === undefined) return "";
  if (typeof value === "boolean") return `b${value}`;
  if (typeof value === "number") {
    float.writeDoubleBE(Math.abs(value));
    if (value >= 0) return `np${float.toString("hex")}`;
    return `nm${Buffer.from(float.map((byte) => ~byte)).toString("hex")}`;
  }
  const key = typeof value === "string" ? `s${value}` : `x${canonicalJson(value)}`;
  if (key.length <= SORT_KEY_TEXT_LENGTH) return key;
  const cut = key.slice(0, SORT_KEY_TEXT_LENGTH);
  return cut.isWellFormed() ? cut : key.slice(0, SORT_KEY_TEXT_LENGTH + 1);
}

/** The event types or state fields that a measure or a condition reads. */
export interface Inputs {
  slot: Slot;
  names: readonly string[];
}
