import type { Draft } from "../../../client/producer.js";
import { TYPE } from "../../../packs/software/vocabulary.js";
import { refKey } from "../../../protocol/refs.js";
import type { Micros } from "../../../util/time.js";
import type { Batch } from "../../common/batch.js";
import { correction, draftOf, type FactEnvelope } from "../../common/emitted-state.js";
import { eventId, itemKey } from "../record/items.js";
import type { ProjectReport } from "../report.js";
import { followAssignee } from "./assignee.js";
import { checksKey, followChecks } from "./checks.js";
import { closingKeys, followClosings } from "./closings.js";
import { followReviews } from "./reviews.js";

// Some facts cannot be told from one delivery alone. Each subject therefore has a small checkpoint, with which a report
// about it is amended before it is recorded.

export function memoryKeys(report: ProjectReport): string[] {
  const { project, about } = report;
  if (!about) return [];
  return [
    about.ref.type === project.ref.type ? checksKey(project) : `seen/${refKey(about.ref)}`,
    ...closingKeys(report),
  ];
}

/** The batch must have recalled the report's `memoryKeys` and its item. */
export function amendFromMemory(
  batch: Pick<Batch, "get" | "set">,
  report: ProjectReport,
  isPolled: boolean,
  now: Micros,
): ProjectReport {
  const [key] = memoryKeys(report);
  if (!key || !report.about) return report;
  const { ref } = report.about;
  const [amended, memory] =
    ref.type === TYPE.change
      ? followReviews(report, batch.get(key), { isPolled, now })
      : ref.type === TYPE.workItem
        ? followAssignee(followClosings(batch, report), batch.get(key), !batch.get(itemKey(ref)))
        : followChecks(report, batch.get(key));
  // Erasing a subject deletes the checkpoints that refer to it, so `ref` makes erasure find this one.
  if (memory) batch.set(key, { ...memory, ref });
  return amended;
}

/** The runtime refuses the correction of a fact that it never stored, and nothing is lost by that. */
export function withdrawalsIn(
  { project, about = project, withdrawn = [] }: ProjectReport,
  envelope: (isRestricted: boolean | undefined) => FactEnvelope,
): Draft[] {
  return withdrawn.map(({ occasion, at, disposition, isRestricted }) => {
    const id = eventId(about.ref, occasion);
    return draftOf(envelope(isRestricted), `${id}/withdrawn`, correction(about.ref, id, disposition), at);
  });
}
