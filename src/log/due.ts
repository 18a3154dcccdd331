import { EVERYTHING, type View } from "../access/view.js";
import { sql } from "../db/sql.js";
import type { Micros } from "../protocol/time.js";
import type { Commit } from "./commit.js";
import type { Store } from "./store.js";

const SUBJECTS_PER_SLICE = 500;
const RULE_TASK = "rule:";

interface DueTask {
  task: string;
  /** The last subject that is done. */
  progress: number;
}

/** Has every subject judged by this rule again, in slices between other commits. A restart loses nothing. */
export function scheduleRule({ transaction, tenant, now }: Commit, ruleId: string): void {
  transaction.run(sql`
    INSERT INTO due (tenant, task, due_at, progress) VALUES (${tenant.id}, ${RULE_TASK + ruleId}, ${now}, 0)
    ON CONFLICT (tenant, task) DO UPDATE SET due_at = excluded.due_at, progress = 0`);
}

function nextDue(view: View, now: Micros): Promise<DueTask | undefined> {
  return view.first(sql`
    SELECT d.task, d.progress FROM due d WHERE ${view.own("d")} AND d.due_at <= ${now} ORDER BY d.due_at, d.task LIMIT 1`);
}

/** Whether there was anything to do. */
async function runSlice(commit: Commit): Promise<boolean> {
  const { transaction, tenant } = commit;
  const due = await nextDue(commit.view, commit.now);
  if (!due) return false;
  const last = Math.min(due.progress + SUBJECTS_PER_SLICE, tenant.subject_count);
  const subjects = new Set(Array.from({ length: last - due.progress }, (_, index) => due.progress + index + 1));
  await commit.judge({ series: new Map(), subjects, onlyRule: due.task.slice(RULE_TASK.length) });
  const thisTask = sql`tenant = ${tenant.id} AND task = ${due.task}`;
  if (last < tenant.subject_count) transaction.run(sql`UPDATE due SET progress = ${last} WHERE ${thisTask}`);
  else transaction.run(sql`DELETE FROM due WHERE ${thisTask}`);
  return true;
}

/** Does all the work that is due. With none, it only reads. */
export async function settle(store: Store, tenant: string): Promise<void> {
  if (!(await store.read(tenant, EVERYTHING, (view) => nextDue(view, store.clock())))) return;
  while (await store.write(tenant, runSlice));
}
