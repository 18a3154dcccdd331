import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { View } from "../access/view.js";
import type { Database } from "../db/driver.js";
import { openDatabase } from "../db/open.js";
import type { Value } from "../db/sql.js";
import { type LogRow, walkLog } from "../log/entries.js";
import { PROJECTIONS, type Projection } from "../projections/write/tables.js";
import { LOG } from "../store/commit.js";
import { Projector } from "../store/projector.js";
import { compareKeys, type Key } from "../util/collections.js";
import type { OnProgress } from "./rebuild.js";
import { walkTable } from "./table-walk.js";

/** Counts the rows in which one stored projection differs from the replay. */
export interface TableDifference {
  table: string;
  missing: number;
  extra: number;
  changed: number;
}

export interface Verification {
  entries: number;
  differences: TableDifference[];
}

async function replayInto(scratch: Database, view: View, onProgress: OnProgress): Promise<void> {
  const { id, generation, last_pos } = view.tenant;
  await scratch.write(async (transaction) => {
    const projector = new Projector(transaction, view.ofGeneration(generation, transaction));
    const columns = Object.keys(LOG.columns).map((name) => (name === "subject" ? "subjectId" : name) as keyof LogRow);
    for await (const rows of walkLog(view)) {
      transaction.insert(
        LOG,
        [id],
        rows.map((row) => columns.map((column) => row[column])),
      );
      await projector.replay(rows);
      onProgress(rows.at(-1)?.pos ?? 0, last_pos);
    }
  });
}

async function* rowsOf(view: View, projection: Projection): AsyncGenerator<Value[], undefined> {
  for await (const chunk of walkTable(view, projection, projection.key)) yield* chunk;
}

/** Compares a stored projection with its replay, by walking both in the order of their keys. */
async function compare(storedView: View, replayedView: View, projection: Projection): Promise<TableDifference> {
  const difference = { table: projection.table, missing: 0, extra: 0, changed: 0 };
  const keyOf = (row: Value[]): Key => row.slice(0, projection.key.length) as Key;
  const [storedRows, replayedRows] = [rowsOf(storedView, projection), rowsOf(replayedView, projection)];
  let [stored, replayed] = [(await storedRows.next()).value, (await replayedRows.next()).value];
  while (stored || replayed) {
    const order = !stored ? 1 : !replayed ? -1 : compareKeys(keyOf(stored), keyOf(replayed));
    if (order !== 0) difference[order < 0 ? "extra" : "missing"]++;
    else if (stored?.some((value, index) => value !== replayed?.[index])) difference.changed++;
    if (order <= 0) stored = (await storedRows.next()).value;
    if (order >= 0) replayed = (await replayedRows.next()).value;
  }
  return difference;
}

/** Replays one snapshot's log into a temporary SQLite file, and compares. It writes nothing to the database. */
export async function verify(view: View, onProgress: OnProgress = () => {}): Promise<Verification> {
  const directory = await mkdtemp(join(tmpdir(), "sensus-verify-"));
  let scratch: Database | undefined;
  try {
    scratch = await openDatabase({ path: join(directory, "replay.db") });
    await replayInto(scratch, view, onProgress);
    const differences: TableDifference[] = [];
    await scratch.read(async (snapshot) => {
      const replayed = view.ofGeneration(view.tenant.generation, snapshot);
      for (const projection of PROJECTIONS) differences.push(await compare(view, replayed, projection));
    });
    return {
      entries: view.tenant.last_pos,
      differences: differences.filter(({ missing, extra, changed }) => missing + extra + changed > 0),
    };
  } finally {
    await scratch?.close();
    await rm(directory, { recursive: true });
  }
}
