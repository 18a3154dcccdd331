import { WORK_ITEM_EVENT } from "../../../packs/software/vocabulary.js";
import { refKey } from "../../../protocol/refs.js";
import { SECOND } from "../../../util/time.js";
import type { Batch } from "../../common/batch.js";
import { itemKey, type KnownItem } from "../record/items.js";
import type { ProjectReport, SourceEvent } from "../report.js";

/** A forge's hook, its issue and its history may date one closing this far apart. */
const SAME_ACT_WITHIN = 5 * SECOND;
const CLOSINGS_KEPT = 20;

type Closing = Pick<SourceEvent, "type" | "at" | "occasion">;

function isClosing({ type }: SourceEvent): boolean {
  return type === WORK_ITEM_EVENT.closed || type === WORK_ITEM_EVENT.reopened;
}

export function closingKeys({ about, events = [] }: ProjectReport): string[] {
  return about && events.some(isClosing) ? [`closings/${refKey(about.ref)}`] : [];
}

/** Leaves out a closing or reopening of a work item that changed nothing, or that we have stored under another time. */
export function followClosings(batch: Pick<Batch, "get" | "set">, report: ProjectReport): ProjectReport {
  const [[key], { about, events = [] }] = [closingKeys(report), report];
  if (!key || !about) return report;
  const before = batch.get<KnownItem>(itemKey(about.ref));
  const closings = [...(batch.get<{ closings: Closing[] }>(key)?.closings ?? [])];
  const kept: SourceEvent[] = [];
  for (const event of events) {
    const { type, at, occasion, isUnsure } = event;
    const hasMoved = (before?.isOpen ?? true) === (type === WORK_ITEM_EVENT.closed) && at >= (before?.updatedAt ?? 0);
    if (isUnsure && !hasMoved) continue;
    const same = closings.find((one) => one.type === type && Math.abs(one.at - at) <= SAME_ACT_WITHIN);
    if (!same && isClosing(event)) closings.push({ type, at, occasion });
    if (!same || same.occasion === occasion) kept.push(event);
  }
  // Erasing a subject deletes the checkpoints that refer to it, so `ref` makes erasure find this one.
  batch.set(key, { ref: about.ref, closings: closings.slice(-CLOSINGS_KEPT) });
  return { ...report, events: kept };
}
