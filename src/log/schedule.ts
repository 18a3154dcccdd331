import { sql } from "../db/sql.js";
import type { Micros } from "../protocol/time.js";
import type { Commit } from "./commit.js";

/** Work that is kept in the `due` table, so that it survives a restart. The argument follows a colon. */
export type Task = `rule:${string}` | "rules:" | `sync:${string}` | "scrub:";

/** Scheduling a task again starts it afresh. */
export function schedule({ transaction, tenant, now }: Commit, task: Task, dueAt: Micros = now): void {
  transaction.run(sql`
    INSERT INTO due (tenant, task, due_at, progress) VALUES (${tenant.id}, ${task}, ${dueAt}, 0)
    ON CONFLICT (tenant, task) DO UPDATE SET due_at = excluded.due_at, progress = 0`);
}

export function unschedule({ transaction, tenant }: Commit, task: Task): void {
  transaction.run(sql`DELETE FROM due WHERE tenant = ${tenant.id} AND task = ${task}`);
}
