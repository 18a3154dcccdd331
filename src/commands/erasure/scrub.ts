import { EVERYTHING, type View } from "../../access/view.js";
import { sql } from "../../db/sql.js";
import { SensusError, toSensusError } from "../../protocol/errors.js";
import { schedule, unschedule } from "../../store/scheduler.js";
import type { Store } from "../../store/store.js";
import { MINUTE, type Micros } from "../../util/time.js";

const WAIT_MS = 5000;
/** A rewrite of the file holds up the server, so one that failed is not repeated at once. */
const RETRY_AFTER = 5 * MINUTE;

/** Gives the time of the next scrub, if erased content may still be in the database's files. */
export async function scrubDueAt(view: View): Promise<Micros | undefined> {
  const row = await view.first<{ due_at: Micros }>(
    sql`SELECT d.due_at FROM due d WHERE ${view.own("d")} AND d.task = 'scrub:'`,
  );
  return row?.due_at;
}

/**
 * Clears erased content out of the database's files. It returns false if other connections kept that from finishing.
 */
async function scrub(store: Store, tenant: string, waitMs: number): Promise<boolean> {
  const erasures = await store.read(tenant, EVERYTHING, async (view) =>
    (await scrubDueAt(view)) === undefined ? undefined : view.tenant.erasures,
  );
  if (erasures === undefined) return true;
  try {
    if (!(await store.database.scrub(waitMs))) return false;
  } catch (error) {
    await store.write(tenant, async (commit) => schedule(commit, "scrub:", commit.now + RETRY_AFTER)).catch(() => {});
    throw error;
  }
  await store.write(tenant, async (commit) => {
    // An erasure that came in meanwhile needs another scrub, so the task stays.
    if (commit.tenant.erasures === erasures) unschedule(commit, "scrub:");
  });
  return true;
}

/** Scrubs the files after an erasure's commit, or tells the caller what is left undone. */
export async function finishErasure(store: Store, tenant: string): Promise<void> {
  const unfinished = (obstacle: string, cause: unknown): SensusError =>
    new SensusError(
      "TEMPORARILY_UNAVAILABLE",
      `It is erased from every answer, but ${obstacle} keeps its bytes in the file. Sensus keeps trying; repeat this request to be sure.`,
      { cause },
    );
  const isDone = await scrub(store, tenant, WAIT_MS).catch((error: unknown) =>
    Promise.reject(unfinished("a full or failing disk", toSensusError(error).cause ?? error)),
  );
  if (!isDone) throw unfinished("a long read", "A long read kept an erasure from clearing the file");
}

/**
 * Tries an unfinished scrub again. No answer depends on it, so a failure must not stop the read or the work that came
 * upon it. The erasure's caller has been told, and `sensus doctor` reports it for as long as it lasts.
 */
export async function retryScrub(store: Store, tenant: string): Promise<void> {
  const dueAt = await store.read(tenant, EVERYTHING, scrubDueAt);
  if (dueAt !== undefined && dueAt <= store.clock()) await scrub(store, tenant, 0).catch(() => {});
}
