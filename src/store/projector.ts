import type { View } from "../access/view.js";
import type { Transaction } from "../db/driver.js";
import { ERASED, kindOf, type LogRow, type OwnKind } from "../log/entries.js";
import type { LoggedFact } from "../log/facts.js";
import { factById, toLoggedFact } from "../log/facts.js";
import { foldFact, foldPresence, type Presence, type Rows } from "../projections/write/fold.js";
import { CORRECTIONS, RULES, SETTINGS, SYNCS } from "../projections/write/tables.js";
import { withdraw } from "../projections/write/withdraw.js";
import { ProjectionWriter } from "../projections/write/writer.js";
import type { Sync } from "../protocol/sync.js";
import type { SignalEntry } from "../signals/lifecycle/entry.js";
import { type PlacedSignalEntry, projectSignalEntries } from "../signals/lifecycle/project.js";
import type { RuleEntry } from "../signals/stored-rules.js";
import { required } from "../util/errors.js";
import type { Micros } from "../util/time.js";

/** One of the runtime's own log entries. `subjectId` and `policy` are 0 where it has none. */
export interface OwnEntry {
  kind: OwnKind;
  pos: number;
  receivedAt: Micros;
  subjectId: number;
  policy: number;
  body: unknown;
}

/**
 * Turns log entries into projection rows. Writes, corrections, erasures, rebuilds, imports and `verify` all use it, so
 * they cannot disagree.
 */
export class Projector {
  readonly writer: ProjectionWriter;
  /** Its reads see all that has been added so far. */
  readonly view: View;
  private readonly signalEntries: PlacedSignalEntry[] = [];

  /**
   * `onChange` is called with the rows of every entry that is added or withdrawn. `flushLog` writes the log entries
   * that are still in memory.
   */
  constructor(
    transaction: Transaction,
    view: View,
    private readonly onChange: (rows: Rows, fact?: LoggedFact) => void = () => {},
    private readonly flushLog: () => void = () => {},
  ) {
    this.view = view.flushingWith(() => this.flush());
    this.writer = new ProjectionWriter(transaction, view.tenant);
  }

  async addFact(fact: LoggedFact): Promise<void> {
    this.add(foldFact(fact), fact);
    if (fact.remains.corrects === undefined) return;
    const target = required(await factById(this.view, fact.remains.corrects), "a correction's target");
    await this.replace([target], [{ ...target, correctedAt: fact.pos }]);
    this.writer.insert(CORRECTIONS, [[target.pos, fact.pos]]);
  }

  addEntry(entry: OwnEntry): void {
    const { kind, pos, receivedAt, subjectId, body } = entry;
    if (kind === "presence") this.add(foldPresence(entry, body as Presence));
    if (kind === "transition") this.signalEntries.push({ entry: body as SignalEntry, pos, receivedAt, subjectId });
    if (kind === "settings") this.writer.insert(SETTINGS, [[pos, JSON.stringify(body)]]);
    if (kind === "sync") this.writer.insert(SYNCS, [[(body as Sync).sync_id, pos, JSON.stringify(body)]]);
    if (kind === "rule") {
      const { rule_id, rule } = body as RuleEntry;
      if (rule) this.writer.insert(RULES, [[rule_id, JSON.stringify(body)]]);
      else this.writer.remove(RULES, [rule_id]);
    }
  }

  /** Withdraws the rows of the facts `before`, and adds those of their corrected or erased forms, `after`. */
  async replace(before: readonly LoggedFact[], after: readonly LoggedFact[]): Promise<void> {
    // The rows to be deleted may still be waiting in memory.
    this.flush();
    await withdraw(this.view, this.writer, before);
    for (const fact of before) this.onChange(foldFact(fact), fact);
    for (const fact of after) this.add(foldFact(fact), fact);
  }

  /** Projects entries that are in the log already, in its order. */
  async replay(rows: readonly LogRow[]): Promise<void> {
    for (const row of rows) {
      const { pos, received_at: receivedAt, subjectId, policy, observation_id, erased, body } = row;
      if (observation_id !== null) await this.addFact(toLoggedFact(this.view, row));
      else if (erased !== ERASED.all) {
        this.addEntry({
          kind: kindOf(row) as OwnKind,
          pos,
          receivedAt,
          subjectId: subjectId ?? 0,
          policy: policy ?? 0,
          body: JSON.parse(body),
        });
      }
    }
    this.flush();
  }

  /** Sends what has been gathered. The log goes first, since the Signals' rows are selected from it. */
  flush(): void {
    this.flushLog();
    this.writer.flush();
    if (this.signalEntries.length > 0) projectSignalEntries(this.view, this.writer, this.signalEntries.splice(0));
  }

  private add(rows: Rows, fact?: LoggedFact): void {
    this.writer.add(rows);
    this.onChange(rows, fact);
  }
}
