import { CHANGE_EVENT } from "../../../packs/software/vocabulary.js";
import { distinct, partition } from "../../../util/collections.js";
import { canonicalJson } from "../../../util/json.js";
import { MINUTE, type Micros } from "../../../util/time.js";
import { fingerprint } from "../../common/emitted-state.js";
import type { ProjectReport, SourceEvent, VendorAccount, Withdrawal } from "../report.js";

/** A comment this soon after its writer reopened the change, or marked it ready, is a part of that act. */
const SAME_ACT_WITHIN = MINUTE;
const ACTS_KEPT = 20;

/** `by` is a digest, so that the checkpoint names no one. */
interface Act {
  by: string;
  at: Micros;
}

/** What one hook about a change needs to know of its other hooks. */
export interface KnownActs {
  handovers: Act[];
  comments: (Act & { occasion: string })[];
  /** The change's last update that was no approval or request for changes. */
  updatedAt?: Micros | undefined;
}

function actOf({ actor, at }: { actor?: VendorAccount | undefined; at: Micros }): Act {
  return { by: fingerprint(String(actor?.id)), at };
}

function isComment({ type, attributes }: SourceEvent): boolean {
  return type === CHANGE_EVENT.reviewed && attributes?.verdict === "commented";
}

function newest<One extends Act>(acts: readonly One[]): One[] {
  const unique = distinct(acts.map(canonicalJson)).map((act) => JSON.parse(act) as One);
  return unique.sort((a, b) => a.at - b.at).slice(-ACTS_KEPT);
}

/**
 * Decides what only a change's other deliveries can show.
 *
 * Someone who reopens a change with a comment has not reviewed it. The two hooks come in either order, so the comment
 * is either left out or withdrawn.
 *
 * An undated approval carries the time of the change's last update. If we know that update to be something else, the
 * approval came later, and the hook's arrival is the better guess.
 */
export function followReviews(
  report: ProjectReport,
  known: KnownActs = { handovers: [], comments: [] },
  { isPolled, now }: { isPolled: boolean; now: Micros },
): [ProjectReport, KnownActs | undefined] {
  const { events = [], item } = report;
  const handovers = [...known.handovers, ...(report.handovers ?? []).map(actOf)];
  const isPartOfHandover = ({ by, at }: Act): boolean =>
    handovers.some((act) => act.by === by && at >= act.at && at - act.at <= SAME_ACT_WITHIN);
  const written = events.filter(isComment).map((event) => ({ ...actOf(event), occasion: event.occasion }));
  const [mistaken, comments] = partition([...known.comments, ...written], isPartOfHandover);

  const withdrawn = mistaken.map(({ occasion, at }): Withdrawal => ({ occasion, at, disposition: "invalid" }));
  for (const { formerOccasion: occasion, at, isRestricted } of events)
    if (occasion) withdrawn.push({ occasion, at, disposition: "superseded", isRestricted });
  const isTooEarly = ({ isUndated, at }: SourceEvent): boolean =>
    Boolean(isUndated) && (at === item?.createdAt || at === known.updatedAt);
  const amended = events
    .filter((event) => !mistaken.some(({ occasion }) => occasion === event.occasion))
    .map((event) => (isTooEarly(event) ? { ...event, at: Math.max(event.at, now) } : event));

  const isUpdate = item && !isPolled && !events.some(({ isUndated }) => isUndated);
  const updatedAt = isUpdate ? Math.max(item.updatedAt, known.updatedAt ?? 0) : known.updatedAt;
  // A poll has the whole history, so it leaves nothing behind unless a late hook could undo its work.
  const isNeeded = !isPolled || mistaken.length > 0;
  return [
    { ...report, events: amended, withdrawn },
    isNeeded ? { handovers: newest(handovers), comments: newest(comments), updatedAt } : undefined,
  ];
}
