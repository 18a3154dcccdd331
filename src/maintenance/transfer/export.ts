import { policyOf } from "../../access/policy.js";
import type { View } from "../../access/view.js";
import { ERASED, kindOf, type LogRow, walkLog } from "../../log/entries.js";
import { toLoggedFact } from "../../log/facts.js";
import { subjectsAt } from "../../projections/read/subjects.js";
import type { EntityRef } from "../../protocol/observation.js";
import { plainRef } from "../../protocol/refs.js";
import { formatTime } from "../../util/time.js";
import type { OnProgress } from "../rebuild.js";
import { walkTable } from "../table-walk.js";
import { Checksum, EXPORT_FORMAT, type ExportedEntry, PENDING } from "./format.js";

function hasObservation({ observation_id, erased }: LogRow): boolean {
  return observation_id !== null && erased !== ERASED.all;
}

function toExported(view: View, row: LogRow, subject: EntityRef | undefined): ExportedEntry {
  const erased = ([undefined, "mentions", "all"] as const)[row.erased];
  const entry = { pos: row.pos, received_at: formatTime(row.received_at), kind: kindOf(row), erased };
  const policy = row.policy === null ? undefined : view.policy(row.policy);
  const observation = hasObservation(row) ? toLoggedFact(view, row).observation : undefined;
  if (observation) {
    const follows = JSON.stringify(policy) === JSON.stringify(policyOf(observation));
    return { ...entry, observation, policy: follows ? undefined : policy };
  }
  const fact =
    row.observation_id === null ? {} : { observation_id: row.observation_id, occurred_at: formatTime(row.at ?? 0) };
  return { ...entry, ...fact, subject, policy, body: JSON.parse(row.body) };
}

/**
 * Writes one snapshot of a tenant's whole log as chunks of JSON Lines. It does not test access, so it must not serve a
 * reader.
 */
export async function* exportLog(view: View, onProgress: OnProgress = () => {}): AsyncGenerator<string> {
  const { name, last_pos } = view.tenant;
  const checksum = new Checksum();
  yield checksum.add({ sensus_export: EXPORT_FORMAT, tenant_id: name, entries: last_pos });
  for await (const rows of walkLog(view)) {
    const subjects = await subjectsAt(
      view,
      rows.flatMap((row) => (hasObservation(row) ? [] : (row.subjectId ?? []))),
    );
    const refs = new Map(subjects.map((subject) => [subject.subjectId, plainRef(subject)]));
    yield rows.map((row) => checksum.add(toExported(view, row, refs.get(row.subjectId ?? 0)))).join("");
    onProgress(rows.at(-1)?.pos ?? 0, last_pos);
  }
  for (const table of PENDING) {
    for await (const rows of walkTable(view, table, table.key))
      if (rows.length > 0) yield checksum.add({ pending: table.table, rows });
  }
  yield `${JSON.stringify({ sha256: checksum.end() })}\n`;
}
