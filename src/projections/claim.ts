import { sourceKey } from "../access/policy.js";
import type { View } from "../access/view.js";
import { raw, type Sql } from "../db/sql.js";
import type { FactOrder } from "../log/facts.js";
import { newestFirst } from "../log/facts.js";
import type { SourceRef } from "../protocol/observation.js";
import { groupBy } from "../util/collections.js";
import { canonicalJson } from "../util/json.js";

/** What a claim is about. The numbers are stored. */
export const SLOT = {
  /** Any fact: the subject exists, and was last heard of then. */
  seen: 0,
  name: 1,
  lifecycle: 2,
  /** The value is a `PresenceReport`. */
  reported: 3,
  attribute: 4,
  state: 5,
  /** `item` is the target. */
  relation: 6,
  /** `item` is the series key. */
  series: 7,
  event: 8,
  restriction: 9,
  /** Only in histories. */
  control: 10,
} as const;

export type Slot = (typeof SLOT)[keyof typeof SLOT];

/** The latest thing said about one slot of one subject under one policy. */
export interface Claim extends FactOrder {
  subjectId: number;
  slot: Slot;
  name: string;
  item: number;
  policy: number;
  /** JSON, or null for what was cleared, unset or made inactive. */
  value: string | null;
}

export const CLAIM_COLUMNS: Sql = raw(
  `c.subject AS "subjectId", c.slot, c.name, c.item, c.policy, c.at, c.seq, c.pos, c.value`,
);

/** Of the claims on one slot, each source's latest, with the winner first. `rankOf` orders sources before time does. */
export function rankClaims<Row extends FactOrder & { policy: number }>(
  view: View,
  claims: [Row, ...Row[]],
  rankOf: (source: SourceRef) => number = () => 0,
): [Row, ...Row[]] {
  if (claims.length === 1) return claims;
  const sourceOf = (claim: Row): SourceRef => view.policy(claim.policy).source;
  const bySource = groupBy(claims.toSorted(newestFirst), (claim) => sourceKey(sourceOf(claim)));
  const latest = Array.from(bySource.values(), ([claim]) => claim);
  // Sequences of different sources have nothing to do with each other.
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

/** Text that sorts as the value does, after a letter for its type. Long text is cut. No value is the empty key. */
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
