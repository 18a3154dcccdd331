import { EVERYTHING, type View } from "../access/view.js";
import { sql } from "../db/sql.js";
import type { Micros } from "../protocol/time.js";
import type { Commit } from "./commit.js";
import { type Task, unschedule } from "./schedule.js";
import type { Store } from "./store.js";
import { abortSync } from "./syncs/lifecycle.js";

const SUBJECTS_PER_SLICE = 500;

interface DueTask {
  task: Task;
  /** The last subject that is done. */
  progress: number;
}

function dueTasks(view: View, now: Micros): Promise<DueTask[]> {
  return view.all(sql`
    SELECT d.task, d.progress FROM due d WHERE ${view.own("d")} AND d.due_at <= ${now} ORDER BY d.due_at, d.task LIMIT 2`);
}

async function judgeSlice(commit: Commit, { task, progress }: DueTask, onlyRule: string | undefined): Promise<void> {
  const { transaction, tenant } = commit;
  const last = Math.min(progress + SUBJECTS_PER_SLICE, tenant.subject_count);
  const subjects = new Set(Array.from({ length: last - progress }, (_, index) => progress + index + 1));
  await commit.judge({ series: new Map(), subjects, onlyRule });
  if (last === tenant.subject_count) unschedule(commit, task);
  else transaction.run(sql`UPDATE due SET progress = ${last} WHERE tenant = ${tenant.id} AND task = ${task}`);
}

/** Whether there was anything to do. */
async function runSlice(commit: Commit): Promise<boolean> {
  const due = (await dueTasks(commit.view, commit.now)).find(({ task }) => task !== "scrub:");
  if (!due) return false;
  const [kind, argument = ""] = due.task.split(/:(.*)/s);
  if (kind === "sync") await abortSync(commit, argument);
  else await judgeSlice(commit, due, kind === "rule" ? argument : undefined);
  return true;
}

/** Clears erased content out of the database's files. False if other connections kept that from finishing. */
export async function scrub(store: Store, tenant: string, waitMs: number): Promise<boolean> {
  const erasures = await store.read(tenant, EVERYTHING, async (view) => {
    const isDue = await view.first(sql`SELECT 1 AS due FROM due d WHERE ${view.own("d")} AND d.task = 'scrub:'`);
    return isDue ? view.tenant.erasures : undefined;
  });
  if (erasures === undefined) return true;
  if (!(await store.database.scrub(waitMs))) return false;
  await store.write(tenant, async (commit) => {
    // An erasure that came in between still needs its own.
    if (commit.tenant.erasures === erasures) unschedule(commit, "scrub:");
  });
  return true;
}

/** Does all the work that is due. With none, it only reads. */
export async function settle(store: Store, tenant: string): Promise<void> {
  if ((await store.read(tenant, EVERYTHING, (view) => dueTasks(view, store.clock()))).length === 0) return;
  await store.writeInSlices(tenant, runSlice);
  await scrub(store, tenant, 0);
}
