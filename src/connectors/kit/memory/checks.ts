import { partition } from "../../../util/collections.js";
import type { Micros } from "../../../util/time.js";
import { fingerprint } from "../../common/emitted-state.js";
import { wholeSeconds } from "../../common/payload.js";
import type { CheckIdentity, Project, ProjectReport, SourceEvent } from "../report.js";

/** The newest failure or pass of one check. */
export interface CheckResult {
  type: string;
  check: CheckIdentity;
  runId: number;
  at: Micros;
}

/** Which of a project's checks are red. Passes are kept too, because a failure may arrive after the pass that ends it. */
export interface KnownChecks {
  failures: CheckResult[];
  passes: CheckResult[];
}

export function checksKey({ ref }: Project): string {
  return `checks/${ref.id}`;
}

/** Says that a red check will not run again. */
export function removalOf({ type, check, runId, at: failedAt }: CheckResult, at: Micros): SourceEvent {
  return {
    type,
    occasion: `removed/${fingerprint(check)}/${wholeSeconds(failedAt)}`,
    at,
    sequence: runId + 1,
    attributes: { result: "removed", ...check },
    run: { id: runId, check },
  };
}

function withNewest(results: readonly CheckResult[], result: CheckResult): CheckResult[] {
  const [same, others] = partition(results, ({ check }) => fingerprint(check) === fingerprint(result.check));
  return [...others, same.find(({ at }) => at > result.at) ?? result];
}

/** A workflow is known by its file, since its name may change. A run that was started by hand has no trigger. */
function clears(pass: CheckResult, { type, check, at }: CheckResult): boolean {
  const workOf = ({ workflow_file, workflow, environment }: CheckIdentity): string | undefined =>
    workflow_file ?? workflow ?? environment;
  const isSameWork = pass.type === type && workOf(pass.check) === workOf(check);
  const agreesOn = (name: keyof CheckIdentity): boolean => (check[name] ?? pass.check[name]) === pass.check[name];
  return isSameWork && pass.at >= at && agreesOn("trigger") && agreesOn("schedule");
}

/**
 * Follows a project's checks through a report of runs. A workflow that was renamed while red never passes under its old
 * name, so we remove that name when it passes under the new one.
 */
export function followChecks(
  report: ProjectReport,
  known: KnownChecks = { failures: [], passes: [] },
): [ProjectReport, KnownChecks] {
  let { failures, passes } = known;
  const events = [...(report.events ?? [])];
  for (const { type, at, attributes, run } of events) {
    if (!run) continue;
    const result = { type, check: run.check, runId: run.id, at };
    if (attributes?.result === "failure") failures = withNewest(failures, result);
    if (attributes?.result === "success") passes = withNewest(passes, result);
    if (attributes?.result === "removed")
      failures = failures.filter((failure) => failure.at > at || fingerprint(failure.check) !== fingerprint(run.check));
  }
  const red: CheckResult[] = [];
  for (const failure of failures) {
    const later = passes.filter((pass) => clears(pass, failure));
    if (!later[0]) red.push(failure);
    else if (later.every(({ check }) => check.workflow !== failure.check.workflow))
      events.push(removalOf(failure, later[0].at));
  }
  return [
    { ...report, events },
    { failures: red, passes },
  ];
}
