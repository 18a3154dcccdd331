import type { Draft } from "../../../client/producer.js";
import { RELATION } from "../../../packs/software/vocabulary.js";
import type { Access, EntityRef } from "../../../protocol/observation.js";
import { refKey } from "../../../protocol/refs.js";
import { isAlias } from "../../../protocol/vocabulary.js";
import type { Micros } from "../../../util/time.js";
import type { RelationLink } from "../../common/emitted-state.js";
import {
  correction,
  type DesiredState,
  diffToFacts,
  draftOf,
  type EmittedState,
  type FactEnvelope,
} from "../../common/emitted-state.js";
import { wholeSeconds } from "../../common/payload.js";
import type { ReportedItem, SourceEvent } from "../report.js";

export const ITEMS = "item/";

/** A time that was guessed from a hook may be up to this much later than the real one. */
const GUESS_SLACK_SECONDS = 5;
const GUESSES_KEPT = 50;

/**
 * All that hooks and polls have learned of a change or a work item. It is stored as a checkpoint, so its field names
 * cannot change: `place` is its project's id, and `told` is what has been sent about it.
 */
export interface KnownItem extends Pick<ReportedItem, "locator" | "updatedAt" | "isOpen" | "isRestricted" | "ended"> {
  ref: EntityRef;
  place: string;
  hasMoved?: boolean | undefined;
  /** The source no longer shows it to the token. */
  isMissing?: boolean | undefined;
  /** A poll has read all of its history up to `updatedAt`. */
  isSettled?: boolean | undefined;
  /** The occasions of events whose time a hook only guessed. */
  guessed?: string[] | undefined;
  told?: EmittedState | undefined;
}

export function itemKey(ref: EntityRef): string {
  return ITEMS + refKey(ref);
}

function isOwnAlias({ relation, target }: RelationLink): boolean {
  return relation === RELATION.sameAs && isAlias(target);
}

/**
 * Merges a report into what is known of an item. A report that is older than what we know changes nothing, except that
 * it may restrict or end the item. Only a newer report that says so explicitly lifts a restriction.
 */
export function learnItem(
  known: KnownItem | undefined,
  ref: EntityRef,
  projectId: string,
  item: ReportedItem,
  isPolled: boolean,
): { item: KnownItem; links: RelationLink[] } {
  const age = known ? item.updatedAt - known.updatedAt : 1;
  const isNewer = age > 0 || (age === 0 && isPolled);
  const { locator, updatedAt, isOpen } = item;
  const current = known && age < 0 ? known : { ...known, ref, place: projectId, locator, updatedAt, isOpen };
  const had = known?.told?.links ?? [];
  return {
    item: {
      ...current,
      hasMoved: known?.hasMoved || (known && known.place !== current.place) || undefined,
      isRestricted:
        item.isRestricted || ((isNewer ? item.isRestricted : undefined) ?? known?.isRestricted) || undefined,
      isMissing: isNewer ? undefined : known?.isMissing,
      ended: item.ended ?? known?.ended,
      isSettled: undefined,
    },
    // We keep the item's former aliases, so that its old keys still find it.
    links: age < 0 ? had : [...had.filter(isOwnAlias), ...item.links],
  };
}

/**
 * Gives the facts for whatever has changed in an item's links, lifecycle and access. Links alone are dated `since`;
 * with a lifecycle or a restriction, the facts are dated `now`.
 */
export function restateItem(
  envelope: FactEnvelope,
  item: KnownItem,
  links: RelationLink[],
  since: Micros,
  now: Micros,
): { drafts: Draft[]; item: KnownItem } {
  const { told: before } = item;
  // After a move, the item's older facts still name the old project as their container, so the new project's
  // restriction does not cover them. We therefore restrict the item itself.
  const closed: Access | undefined =
    envelope.access.classification === "restricted" || item.hasMoved ? envelope.access : undefined;
  const gate = closed ?? (before?.gate ? null : undefined);
  const lifecycle = item.ended ?? (item.isMissing ? "deleted" : before?.entity ? "active" : undefined);
  const desired: DesiredState = { entity: lifecycle && { lifecycle }, links, gate };
  const { drafts, emitted } = diffToFacts(
    envelope,
    item.ref,
    before,
    desired,
    gate === undefined && !lifecycle ? since : now,
  );
  return { drafts, item: { ...item, told: emitted } };
}

export function eventId(subject: EntityRef, occasion: string): string {
  return `${subject.id}/${occasion}`;
}

export function withGuesses(item: KnownItem, events: readonly SourceEvent[]): KnownItem {
  const guessed = new Set([
    ...(item.guessed ?? []),
    ...events.flatMap((event) => (event.isTimeGuessed ? event.occasion : [])),
  ]);
  return { ...item, guessed: guessed.size > 0 ? [...guessed].slice(-GUESSES_KEPT) : undefined };
}

/**
 * Withdraws each event whose time a hook guessed, if the item's whole history shows that it happened at another time.
 */
export function correctGuesses(
  envelope: FactEnvelope,
  { ref, guessed = [] }: KnownItem,
  history: readonly SourceEvent[],
  now: Micros,
): Draft[] {
  const stemOf = (occasion: string): string => occasion.replace(/\d+$/, "");
  const isWrong = (guess: string): boolean =>
    !history.some(({ occasion }) => occasion === guess) &&
    history.some(
      ({ occasion, at }) =>
        stemOf(occasion) === stemOf(guess) &&
        wholeSeconds(at) >= Number(guess.slice(stemOf(guess).length)) - GUESS_SLACK_SECONDS,
    );
  return guessed
    .filter(isWrong)
    .map((guess) =>
      draftOf(envelope, eventId(ref, `${guess}/redated`), correction(ref, eventId(ref, guess), "superseded"), now),
    );
}
