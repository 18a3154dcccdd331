import { raw, sql, type Value } from "../db/sql.js";
import { readLog } from "../log/entries.js";
import { PROJECTIONS, type Projection } from "../projections/write/tables.js";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import type { Commit } from "../store/commit.js";
import { Projector } from "../store/projector.js";
import type { Store } from "../store/store.js";
import { required } from "../util/errors.js";

const ROWS_PER_DROP = 20_000;

export type OnProgress = (done: number, total: number) => void;

/** Deletes one slice of the rows of older generations, and returns false when none are left. */
async function dropSlice({ view, transaction, tenant }: Commit, { table, key }: Projection): Promise<boolean> {
  const [from, column] = [raw(table), raw(key[0] ?? "")];
  const oldest = await view.first<{ generation: number }>(sql`
    SELECT generation FROM ${from} WHERE tenant = ${tenant.id} AND generation < ${tenant.generation} ORDER BY generation LIMIT 1`);
  if (!oldest) return false;
  const rows = sql`FROM ${from} WHERE tenant = ${tenant.id} AND generation = ${oldest.generation}`;
  const bound = await view.first<{ value: Value }>(
    sql`SELECT ${column} AS value ${rows} ORDER BY ${column} LIMIT 1 OFFSET ${ROWS_PER_DROP}`,
  );
  transaction.run(bound ? sql`DELETE ${rows} AND ${column} <= ${bound.value}` : sql`DELETE ${rows}`);
  return true;
}

/**
 * Recomputes every projection from the log while the tenant stays in use, and returns the number of entries replayed.
 *
 * Every projection's key includes a generation, and reads use the one that the tenant's row names. The log is replayed
 * into a new generation in slices, each an ordinary commit, so other writes get in between. Those writes project only
 * into the live generation, and the replay reaches their entries later. The slice that reaches the end of the log holds
 * the tenant's lock, so it can switch generations with no entry missed. The old rows are then deleted.
 *
 * An erasure discards the unfinished generation, and the rebuild starts again. A newer rebuild takes over, and this one
 * fails.
 */
export async function rebuild(store: Store, name: string, onProgress: OnProgress = () => {}): Promise<number> {
  let generation = 0;
  let done = 0;
  let lastSeen = 0;
  await store.writeInSlices(name, async (commit) => {
    const { tenant, transaction } = commit;
    // The generation is numbered by the tenant's version, which is never reused, so rows left by an interrupted rebuild
    // cannot mix with these.
    if (generation === 0 || (tenant.next_generation === 0 && tenant.generation < generation)) {
      generation = ++tenant.version;
      tenant.next_generation = generation;
      [done, lastSeen] = [0, tenant.last_pos];
    }
    if (tenant.next_generation !== generation)
      throw new SensusError("CONFLICT", "A newer rebuild has taken over from this one.");

    // Each slice grows by the number of entries written since the last, so that writers cannot outrun the rebuild.
    const until = Math.min(done + LIMITS.replayEntries + tenant.last_pos - lastSeen, tenant.last_pos);
    const view = commit.view.ofGeneration(generation);
    const projector = new Projector(transaction, view);
    while (done < until) {
      const rows = await readLog(view, done, Math.min(until - done, LIMITS.replayEntries));
      await projector.replay(rows);
      done = required(rows.at(-1), `the log after ${done}`).pos;
    }
    lastSeen = tenant.last_pos;
    onProgress(done, lastSeen);
    if (done < lastSeen) return true;
    Object.assign(tenant, { generation, next_generation: 0, version: tenant.version + 1 });
    return false;
  });
  for (const projection of PROJECTIONS) await store.writeInSlices(name, (commit) => dropSlice(commit, projection));
  return done;
}
