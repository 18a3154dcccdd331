import { SEVERITIES } from "../../protocol/signal.js";
import { distinct } from "../../util/collections.js";
import { canonicalJson } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import type { SignalEntry } from "./entry.js";
import { factsBehind } from "./entry.js";
import type { EvidenceAccess } from "./fact-index.js";

type AccessOf = (observationId: string) => EvidenceAccess;

function accessKey({ subjectId, policy }: EvidenceAccess): string {
  return `${subjectId} ${policy}`;
}

/** An acknowledgement lasts until the episode ends, the severity rises above the acknowledged one, or its time is up. */
export function keepingAcknowledgement(entry: SignalEntry, { ack }: SignalEntry, now: Micros): SignalEntry {
  if (!ack || entry.status === "resolved") return entry;
  const hasLapsed =
    (ack.until ?? Number.POSITIVE_INFINITY) <= now ||
    SEVERITIES.indexOf(entry.rule.severity) > SEVERITIES.indexOf(ack.severity);
  return hasLapsed ? { ...entry, event: "resumed" } : { ...entry, status: "acknowledged", ack };
}

/** The basis only decides who may read the Signal, so one fact is enough for each access that the evidence lacks. */
function withShortBasis(entry: SignalEntry, accessOf: AccessOf): SignalEntry {
  if (entry.basis.length === 0) return entry;
  const keyOf = (id: string): string => accessKey(accessOf(id));
  const seen = new Set(entry.evidence.map(keyOf));
  return { ...entry, basis: entry.basis.filter((id) => !seen.has(keyOf(id)) && seen.add(keyOf(id))) };
}

function saySame(a: SignalEntry, b: SignalEntry): boolean {
  const said = (entry: SignalEntry): string =>
    canonicalJson({ ...entry, revision: undefined, event: undefined, note: undefined });
  return a.status === b.status && a.description === b.description && said(a) === said(b);
}

function audienceOf(entry: SignalEntry, accessOf: AccessOf): string {
  return distinct(factsBehind(entry).map((id) => accessKey(accessOf(id))))
    .sort()
    .join();
}

/** The entry to log, if any, for a Signal that should now stand as `wanted`. `open` is its last entry if it is open. */
export function nextEntry(
  open: SignalEntry | undefined,
  wanted: SignalEntry,
  accessOf: AccessOf,
): SignalEntry | undefined {
  if (!open) return wanted.status === "resolved" ? undefined : withShortBasis(wanted, accessOf);
  // The end of a Signal tells that there was one, so it is only for those who could see it open.
  const basis = wanted.status === "resolved" ? [...wanted.basis, ...factsBehind(open)] : wanted.basis;
  const entry = withShortBasis({ ...wanted, basis }, accessOf);
  if (saySame(open, entry)) return undefined;
  const revision =
    open.status === entry.status &&
    open.rule.severity === entry.rule.severity &&
    audienceOf(open, accessOf) === audienceOf(entry, accessOf);
  return { ...entry, revision };
}
