import type { Draft } from "../../../client/producer.js";
import { RELATION } from "../../../packs/software/vocabulary.js";
import type { Access, EntityRef } from "../../../protocol/observation.js";
import { refKey } from "../../../protocol/refs.js";
import { isAlias } from "../../../protocol/vocabulary.js";
import type { Micros } from "../../../util/time.js";
import { type Item, type Link, type SourceEvent, wholeSeconds } from "../report.js";
import { correction, type DesiredState, diffToFacts, draftOf, type EmittedState, type Envelope } from "./standing.js";

export const ITEMS = "item/";

/** A hook's guess at a time may lie this far after the truth. */
const GUESS_SLACK_SECONDS = 5;
const GUESSES_KEPT = 50;

/** All that hooks and polls have learned of a change or a work item. */
export interface KnownItem extends Pick<Item, "locator" | "updatedAt" | "isOpen" | "isRestricted" | "ended"> {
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

function isOwnAlias({ relation, target }: Link): boolean {
  return relation === RELATION.sameAs && isAlias(target);
}

/** A late hook changes nothing, except that it may restrict or end the item. Silence lifts no restriction. */
export function learnItem(
  known: KnownItem | undefined,
  ref: EntityRef,
  place: string,
  item: Item,
  isPolled: boolean,
): { item: KnownItem; links: Link[] } {
  const age = known ? item.updatedAt - known.updatedAt : 1;
  const isNewer = age > 0 || (age === 0 && isPolled);
  const { locator, updatedAt, isOpen } = item;
  const current = known && age < 0 ? known : { ...known, ref, place, locator, updatedAt, isOpen };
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
    // Its old keys keep leading to it.
    links: age < 0 ? had : [...had.filter(isOwnAlias), ...item.links],
  };
}

/** Its links, lifecycle and access, as far as they have changed. `since` dates the links. */
export function restateItem(
  envelope: Envelope,
  item: KnownItem,
  links: Link[],
  since: Micros,
  now: Micros,
): { drafts: Draft[]; item: KnownItem } {
  const { told: before } = item;
  // Older facts name their old place as their container, so after a move only a gate on the item binds them.
  const closed: Access | undefined =
    envelope.access.classification === "restricted" || item.hasMoved ? envelope.access : undefined;
  const gate = closed ?? (before?.gate ? null : undefined);
  const lifecycle = item.ended ?? (item.isMissing ? "deleted" : before?.entity ? "active" : undefined);
  const standing: DesiredState = { entity: lifecycle && { lifecycle }, links, gate };
  const { drafts, told } = diffToFacts(
    envelope,
    item.ref,
    before,
    standing,
    gate === undefined && !lifecycle ? since : now,
  );
  return { drafts, item: { ...item, told } };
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

/** Withdraws each guess that the item's whole history shows to have happened at another time. */
export function correctGuesses(
  envelope: Envelope,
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
