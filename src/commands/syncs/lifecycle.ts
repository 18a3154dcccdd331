import { sql } from "../../db/sql.js";
import { SensusError } from "../../protocol/errors.js";
import type { Sync, SyncEnd, SyncStart } from "../../protocol/sync.js";
import type { Commit } from "../../store/commit.js";
import { unschedule } from "../../store/scheduler.js";
import { evaluateChanges } from "../../store/stages.js";
import { quote } from "../../util/errors.js";
import { canonicalJson } from "../../util/json.js";
import { formatTime } from "../../util/time.js";
import { keepAlive } from "./members.js";
import { endedSync, findSync, readSync, type StoredSync } from "./read.js";
import { sweep } from "./sweep.js";

// Each operation may be repeated with the same arguments, as after a lost reply.

export async function startSync(commit: Commit, start: SyncStart): Promise<Sync> {
  const earlier = (await findSync(commit.view, start.sync_id))?.sync;
  if (earlier) {
    const argumentsOf = ({ mode, source, scope, authoritative_deletion }: SyncStart): string =>
      canonicalJson([mode, source, scope, authoritative_deletion]);
    if (earlier.status !== "open") throw endedSync(earlier);
    if (argumentsOf(earlier) === argumentsOf(start)) return (await readSync(commit.view, start.sync_id)).sync;
    throw new SensusError("SYNC_CONFLICT", `sync_id ${quote(start.sync_id)} is taken by a sync with other arguments.`);
  }
  const sync: Sync = {
    ...start,
    status: "open",
    started_at: start.started_at ?? formatTime(commit.receivedAt),
    completed_at: null,
    expected_record_count: null,
    actual_record_count: 0,
    cursor: null,
    deleted_entity_count: 0,
  };
  commit.appendEntry("sync", sync);
  keepAlive(commit, sync.sync_id);
  return sync;
}

function end(commit: Commit, { sync, opened }: StoredSync, outcome: Partial<Sync>): Sync {
  const ended = { ...sync, ...outcome };
  commit.appendEntry("sync", ended);
  unschedule(commit, `sync:${sync.sync_id}`);
  commit.transaction.run(sql`DELETE FROM sync_members WHERE tenant = ${commit.tenant.id} AND sync = ${opened}`);
  return ended;
}

/** Ends a sync without deleting anything. The facts that were sent in it stay. */
export async function abortSync(commit: Commit, id: string): Promise<Sync> {
  const stored = await readSync(commit.view, id);
  if (stored.sync.status === "completed") throw endedSync(stored.sync);
  return stored.sync.status === "aborted" ? stored.sync : end(commit, stored, { status: "aborted" });
}

export async function completeSync(commit: Commit, id: string, ending: SyncEnd): Promise<Sync> {
  const stored = await readSync(commit.view, id);
  const { sync } = stored;
  const expected = ending.record_count ?? null;
  if (sync.status === "completed" && sync.expected_record_count === expected) return sync;
  if (sync.status !== "open") throw endedSync(sync);
  if (sync.authoritative_deletion && expected !== sync.actual_record_count) {
    throw new SensusError(
      "SYNC_CONFLICT",
      `record_count is ${expected ?? "missing"}, and the sync has ${sync.actual_record_count} members. A sync that deletes needs them to match: send what is missing, or abort it.`,
    );
  }
  const deleted = sync.authoritative_deletion ? await sweep(commit, stored, Boolean(ending.allow_mass_deletion)) : 0;
  await evaluateChanges(commit);
  return end(commit, stored, {
    status: "completed",
    completed_at: ending.completed_at ?? formatTime(commit.receivedAt),
    expected_record_count: expected,
    cursor: ending.cursor ?? null,
    deleted_entity_count: deleted,
  });
}
