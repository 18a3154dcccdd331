import type { View } from "../../access/view.js";
import { SLOT } from "../../projections/claim.js";
import { readFields } from "../../projections/read/entities.js";
import type { SignalSummary } from "../../protocol/answers/signal.js";
import { SOURCE_TYPE } from "../../protocol/vocabulary.js";
import { type SignalRow, severityOf, withTimes } from "../../signals/read.js";
import type { Key } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import { formatTime } from "../../util/time.js";
import { nameIn } from "./entity.js";

const STATUS_ORDER = { open: 0, acknowledged: 1, resolved: 2 } as const;

/** Gives the key that sorts Signals worst first. The order does not depend on when facts arrived. */
export function worstFirst(row: SignalRow): Key {
  return [STATUS_ORDER[row.status], -row.severity, row.rule_id, row.signal_id];
}

/** Gives the function that summarises any of these Signals. The subject's name is added as this reader sees it. */
export async function summariser(
  view: View,
  rows: readonly SignalRow[],
  times: ReturnType<typeof withTimes> = withTimes(view, rows),
): Promise<(row: SignalRow) => SignalSummary> {
  const named = rows.filter(({ ref_type }) => ref_type !== SOURCE_TYPE).map(({ subjectId }) => subjectId);
  const [fieldsOf, timed] = await Promise.all([readFields(view, named, SLOT.name, SLOT.name), times]);
  const openedAt = new Map(timed.map(({ signal_id, opened_at }) => [signal_id, opened_at]));
  return (row): SignalSummary => ({
    signal_id: row.signal_id,
    type: row.type,
    severity: severityOf(row),
    status: row.status,
    title: row.title,
    subject: { type: row.ref_type, id: row.ref_id },
    subject_name: nameIn(fieldsOf(row.subjectId)),
    confidence: row.confidence,
    opened_at: formatTime(required(openedAt.get(row.signal_id), "a Signal to summarise")),
  });
}
