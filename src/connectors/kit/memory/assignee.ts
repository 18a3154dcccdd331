import { STATE } from "../../../packs/software/vocabulary.js";
import type { Micros } from "../../../util/time.js";
import { fingerprint } from "../../common/emitted-state.js";
import type { ProjectReport, StateChange } from "../report.js";

/** Who had a work item when it was last seen. `assignee` is a digest, so that the checkpoint names no one. */
export interface KnownAssignee {
  assignee: string;
  at: Micros;
}

/**
 * Most deliveries say who has an issue, but not since when. We report that only when it differs from what we saw last,
 * or any edit would look like a new assignment. An assignment from before we first saw the issue is dated at the
 * earliest time that it can have had.
 */
export function followAssignee(
  report: ProjectReport,
  known: KnownAssignee | undefined,
  isNewItem: boolean,
): [ProjectReport, KnownAssignee | undefined] {
  const { states = [], item } = report;
  const last = states.findLast(({ field }) => field === STATE.assignee);
  if (!last || !item) return [report, undefined];
  const seen = { assignee: fingerprint(last.value ?? null), at: item.updatedAt };
  const isOlder = known !== undefined && seen.at < known.at;
  const dated = (state: StateChange): StateChange[] => {
    if (!state.undated) return [state];
    if (isOlder || seen.assignee === known?.assignee) return [];
    return [isNewItem ? { ...state, at: state.undated.notBefore } : state];
  };
  // A late assignment could otherwise override a present assignee whom we had to date before it.
  const isOverridden = isOlder && !last.occasion && seen.assignee !== known.assignee;
  const amended = states.filter((state) => state !== last || !isOverridden).flatMap(dated);
  return [{ ...report, states: amended }, isOlder ? known : seen];
}
