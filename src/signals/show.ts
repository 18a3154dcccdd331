import type { View } from "../access/view.js";
import { factById } from "../log/facts.js";
import { SLOT } from "../projections/claim.js";
import { readFields } from "../projections/read/entities.js";
import { isSeen, subjectsByRef } from "../projections/read/subjects.js";
import { LIMITS } from "../protocol/limits.js";
import type { EntityRef, EvidenceRef } from "../protocol/observation.js";
import { observationRef } from "../protocol/refs.js";
import type { Signal } from "../protocol/signal.js";
import { required } from "../util/errors.js";
import type { JsonObject } from "../util/json.js";
import { formatTime } from "../util/time.js";
import { shownEntriesAt } from "./entries.js";
import type { SignalEntry } from "./lifecycle/entry.js";
import { readHistory, type SignalRow, type SignalTimes, severityOf } from "./read.js";
import { conditionOf, describeRule } from "./rule.js";

export const SIGNAL_DERIVATION = "sensus://derivation/signal/";

const EXAMPLES = 2;

/**
 * Lists an entry's evidence. A long list is cut to its first facts, which are the most telling, and `whole` leads to
 * the rest.
 */
export function evidenceOf(view: View, { evidence }: SignalEntry, whole: EvidenceRef[] = []): EvidenceRef[] {
  const isLong = evidence.length > LIMITS.forSamples + 1;
  return [
    ...(isLong ? evidence.slice(0, EXAMPLES) : evidence).map((id) => observationRef(view.tenant.name, id)),
    ...(isLong ? whole : []),
  ];
}

/** Adds the name of each contributing group as this reader sees it today, since a stored Signal holds no names. */
async function withNames(view: View, details: JsonObject | undefined): Promise<JsonObject | undefined> {
  const listed = details?.contributors as JsonObject[] | undefined;
  if (!listed) return details;
  const refOf = (contributor: JsonObject): EntityRef => contributor[view.pack.hierarchy.groupField] as EntityRef;
  const found = await subjectsByRef(view, listed.map(refOf), isSeen(view));
  const fieldsOf = await readFields(
    view,
    found.map(({ subjectId }) => subjectId),
    SLOT.name,
    SLOT.name,
  );
  const nameOf = ({ id }: EntityRef): unknown =>
    fieldsOf(found.find((one) => one.id === id)?.subjectId ?? 0).value("name");
  return { ...details, contributors: listed.map((one) => ({ ...one, name: nameOf(refOf(one)) })) };
}

async function acknowledgementOf(view: View, row: SignalRow & SignalTimes): Promise<Signal["acknowledgement"]> {
  if (row.status !== "acknowledged") return undefined;
  const made = (await readHistory(view, row.signal_id)).findLast(
    ({ event, received_at }) => event === "acknowledged" && received_at >= row.opened_at,
  );
  const entry = made && (await shownEntriesAt(view, [made.pos])).get(made.pos);
  const until = entry?.ack?.until;
  return (
    made && {
      at: formatTime(made.received_at),
      note: entry?.note,
      until: until === undefined ? undefined : formatTime(until),
    }
  );
}

/**
 * Finds a Signal's series from its evidence, since a rule may cover many. A derived sample's evidence is events, so
 * there only the rule's metric is known.
 */
async function seriesOf(view: View, { change, evidence: [id], rule }: SignalEntry): Promise<Signal["series"]> {
  const { metric } = rule.applies_to;
  if (!change || id === undefined || metric === undefined) return undefined;
  const observation = (await factById(view, id))?.observation;
  return observation?.kind === "metric.observed"
    ? { metric: observation.data.metric, dimensions: observation.data.dimensions }
    : { metric };
}

export async function showSignal(view: View, row: SignalRow & SignalTimes): Promise<Signal> {
  const entry = required((await shownEntriesAt(view, [row.pos])).get(row.pos), "a Signal's entry");
  return {
    signal_id: row.signal_id,
    tenant_id: view.tenant.name,
    type: row.type,
    subject: entry.subject,
    status: row.status,
    severity: severityOf(row),
    title: entry.title,
    description: entry.description,
    confidence: row.confidence,
    detected_at: formatTime(row.detected_at),
    opened_at: formatTime(row.opened_at),
    updated_at: formatTime(row.updated_at),
    change: entry.change,
    series: await seriesOf(view, entry),
    details: await withNames(view, entry.details),
    acknowledgement: await acknowledgementOf(view, row),
    detection: {
      method: conditionOf(entry.rule).isStatistical ? "statistical" : "rule",
      definition: entry.rule,
      description: describeRule(entry.rule),
      evaluated_at: formatTime(row.updated_at),
    },
    evidence: evidenceOf(view, entry, [{ type: "derivation", ref: SIGNAL_DERIVATION + row.signal_id }]),
  };
}
