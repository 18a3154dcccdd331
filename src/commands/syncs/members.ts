import { sourceId, sourceKey } from "../../access/policy.js";
import type { BulkInsert } from "../../db/driver.js";
import type { Value } from "../../db/sql.js";
import type { LoggedFact } from "../../log/facts.js";
import type { Presence } from "../../projections/write/fold.js";
import { RECONCILER } from "../../protocol/control.js";
import { SensusError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Observation } from "../../protocol/observation.js";
import type { Commit } from "../../store/commit.js";
import { schedule } from "../../store/scheduler.js";
import { HOUR } from "../../util/time.js";
import { endedSync, findSync, type StoredSync, unknownSync } from "./read.js";

/**
 * The members of open syncs, kept only to count them. `sync` is the log position of the sync's first entry, and `pos`
 * is the member's.
 */
export const SYNC_MEMBERS: BulkInsert = {
  table: "sync_members",
  shared: ["tenant"],
  columns: { sync: "int", pos: "int" },
  onConflict: "ON CONFLICT DO NOTHING",
};

/** Puts off the timer that aborts a sync which has stopped getting members. */
export function keepAlive(commit: Commit, syncId: string): void {
  schedule(commit, `sync:${syncId}`, commit.now + LIMITS.syncIdleHours * HOUR);
}

/** The facts of one commit that were sent as members of syncs. */
export class Membership {
  private readonly rows: Value[][] = [];

  private constructor(
    private readonly commit: Commit,
    private readonly syncs: ReadonlyMap<string | undefined, StoredSync | undefined>,
  ) {}

  static async load(commit: Commit, ids: readonly (string | undefined)[]): Promise<Membership> {
    const found = ids.map(async (id) => [id, id === undefined ? undefined : await findSync(commit.view, id)] as const);
    return new Membership(commit, new Map(await Promise.all(found)));
  }

  check(syncId: string | undefined, { source }: Observation): SensusError | undefined {
    if (syncId === undefined) return undefined;
    const sync = this.syncs.get(syncId)?.sync;
    if (!sync) return unknownSync(syncId);
    if (sync.status !== "open") return endedSync(sync);
    if (sourceKey(source) === sourceKey(sync.source)) return undefined;
    return new SensusError("SYNC_CONFLICT", `source must be the sync's own, ${sourceId(sync.source)}.`);
  }

  add(syncId: string | undefined, fact: LoggedFact, isDuplicate: boolean): void {
    const sync = this.syncs.get(syncId);
    if (!sync) return;
    this.rows.push([sync.opened, fact.pos]);
    const { source } = fact.remains;
    if (!isDuplicate || fact.kind !== "entity.observed" || source.system === RECONCILER.system) return;
    // A duplicate adds no fact, but shows that the source still has the entity. That is logged, so that a replay knows
    // it too.
    const presence: Presence = { source, observation_id: fact.id, present: true };
    this.commit.appendEntry("presence", presence, fact.subjectId, this.commit.view.policy(fact.policy));
  }

  flush(): void {
    this.commit.transaction.insert(SYNC_MEMBERS, [this.commit.tenant.id], this.rows);
    for (const stored of this.syncs.values())
      if (stored?.sync.status === "open") keepAlive(this.commit, stored.sync.sync_id);
  }
}
