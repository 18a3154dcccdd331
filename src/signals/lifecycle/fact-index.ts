import type { View } from "../../access/view.js";
import type { BoundRows, Sql } from "../../db/sql.js";
import { exists, ints, sql, texts } from "../../db/sql.js";
import { entryAt, entryWithId } from "../../log/entries.js";
import { required } from "../../util/errors.js";

/** What decides who may read a fact: its policy, and any restriction on its subject. */
export interface EvidenceAccess {
  subjectId: number;
  policy: number;
  /** This is 1 if a restriction has been set on the subject, which may then have fewer readers than the policy gives. */
  isRestricted: number;
}

interface IndexedFact extends EvidenceAccess {
  pos: number;
  id: string;
}

/** The ids and access of the facts behind some Signals, without their content. Each fact is read once. */
export class FactIndex {
  private readonly byPosition = new Map<number, IndexedFact>();
  private readonly byId = new Map<string, IndexedFact>();

  loadPositions(view: View, positions: readonly number[]): Promise<void> {
    const missing = ints(new Set(positions.filter((pos) => !this.byPosition.has(pos))));
    return this.load(view, missing, entryAt(view, "w.value"));
  }

  loadIds(view: View, ids: readonly string[]): Promise<void> {
    return this.load(view, texts(new Set(ids.filter((id) => !this.byId.has(id)))), entryWithId(view, "w.value"));
  }

  readonly idAt = (pos: number): string => required(this.byPosition.get(pos), `the fact at ${pos}`).id;

  readonly accessOf = (id: string): EvidenceAccess => required(this.byId.get(id), "a fact behind a Signal");

  private async load(view: View, wanted: BoundRows, entries: Sql): Promise<void> {
    if (wanted.rows.length === 0) return;
    const isRestricted = exists("gated", "q", sql`${view.own("q")} AND q.subject = l.subject AND q.policy = l.policy`);
    const facts = await view.all<IndexedFact>(sql`
      SELECT l.pos, l.observation_id AS id, l.subject AS "subjectId", l.policy, CASE WHEN ${isRestricted} THEN 1 ELSE 0 END AS "isRestricted"
      FROM ${wanted} w ${entries}`);

    for (const fact of facts) {
      this.byPosition.set(fact.pos, fact);
      this.byId.set(fact.id, fact);
    }
  }
}
