import { ints, isIn, sql } from "../../db/sql.js";
import { ENTRY, ERASED } from "../../projections/entries.js";
import { GUARDS, SIGNALS, TRANSITIONS } from "../../projections/tables.js";
import { withoutEvidence } from "../../signals/statement.js";
import type { SignalEntry } from "../../signals/transition.js";
import type { Commit } from "../commit.js";
import { rewriteEntry, searchLog } from "./rewrite.js";

export interface Erased {
  ids: Set<string>;
  /** The subjects of those facts. */
  subjects: Set<number>;
  /** The subjects that are gone altogether. */
  forgotten: Set<number>;
}

/** Takes what erased facts said out of Signals' frozen text. The Signals of a forgotten subject go whole. */
export async function eraseFromSignals(commit: Commit, { ids, subjects, forgotten }: Erased): Promise<void> {
  const { projector, transaction, tenant } = commit;
  const affected = sql`l.kind = ${ENTRY.transition} AND ${isIn("l.subject", ints([...subjects, ...forgotten]))}`;
  for await (const rows of searchLog(commit, affected)) {
    for (const { pos, subject, body } of rows) {
      const entry: SignalEntry = JSON.parse(body);
      if (forgotten.has(subject ?? 0)) {
        rewriteEntry(commit, { pos, erased: ERASED.all }, "{}");
        projector.writer.remove(SIGNALS, [subject, entry.signal_id]);
        projector.writer.remove(TRANSITIONS, [entry.signal_id]);
        projector.writer.remove(GUARDS, [pos]);
        continue;
      }
      const rest = withoutEvidence(entry, ids);
      if (rest === entry) continue;
      rewriteEntry(commit, { pos, erased: ERASED.nothing }, JSON.stringify(rest));
      transaction.run(sql`
        UPDATE signals SET title = ${rest.title}
        WHERE tenant = ${tenant.id} AND generation = ${tenant.generation}
          AND subject = ${subject} AND signal_id = ${entry.signal_id} AND pos = ${pos}`);
    }
  }
}
