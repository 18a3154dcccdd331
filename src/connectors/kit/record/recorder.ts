import type { Producer } from "../../../client/producer.js";
import { TYPE } from "../../../packs/software/vocabulary.js";
import type { EntityRef, EvidenceRef } from "../../../protocol/observation.js";
import { groupBy } from "../../../util/collections.js";
import { MINUTE } from "../../../util/time.js";
import { botsOf, follows, type WorkConnection } from "../../connection.js";
import { type Account, type Report, type SourceEvent, type StateChange, wholeSeconds } from "../report.js";
import { Batch, type Delivered } from "./batch.js";
import { type KnownReview, REVIEWED, reviewsBy, withdrawReviews } from "./bots.js";
import {
  correctGuesses,
  eventId,
  ITEMS,
  itemKey,
  type KnownItem,
  learnItem,
  restateItem,
  withGuesses,
} from "./items.js";
import { envelopeOf, type KnownPlace, learn, namesOf, PLACES, placeKey, readersOf, restatePlace } from "./places.js";
import { type Content, draftOf, type Envelope, saying } from "./standing.js";

/** GitLab moves an item's `updated_at` at most once a minute, so a poll sooner than this may not have seen it all. */
const SETTLES_AFTER = 2 * MINUTE;

/** The one way from reports to facts, for hooks and polls alike. */
export class Recorder {
  private readonly bots: string[];

  constructor(
    private readonly connection: WorkConnection,
    private readonly producer: Producer,
  ) {
    this.bots = botsOf(connection);
  }

  /** A polled report has its item's whole history, as of just now. */
  async record(reports: readonly Report[], isPolled: boolean): Promise<Delivered & { isFollowed: boolean }> {
    const { producer, connection } = this;
    const keys = reports.flatMap(({ place, about, item }) => [
      placeKey(place),
      ...(about && item ? [itemKey(about.ref)] : []),
    ]);
    const batch = new Batch(producer, await producer.recall(keys));
    let isFollowed = false;
    for (const report of reports) {
      const place = learn(batch.get(placeKey(report.place)), report.place, report.at, producer.clock());
      if (!follows(connection, namesOf(place))) continue;
      isFollowed = true;
      this.addReport(batch, await this.addPlace(batch, place), report, isPolled);
    }
    return { ...(await batch.send()), isFollowed };
  }

  /** Restates every known place, which also brings them into line with the config's `owners` and readers. */
  async revisePlaces(revise: (place: KnownPlace) => KnownPlace = (place) => place): Promise<void> {
    const places = await this.producer.recall<KnownPlace>({ prefix: PLACES });
    const batch = new Batch(this.producer, places);
    for (const place of places.values()) await this.addPlace(batch, revise(place));
    await batch.send();
  }

  /** Gives the number of past reviews withdrawn. */
  async withdrawBots(): Promise<number> {
    let withdrawn = 0;
    for (const bot of this.bots) withdrawn += (await withdrawReviews(this.producer, bot)).accepted;
    return withdrawn;
  }

  /** The items that have not been deleted, by their place's id. */
  async standingItems(): Promise<Map<string, KnownItem[]>> {
    const all = await this.producer.recall<KnownItem>({ prefix: ITEMS });
    return groupBy(
      [...all.values()].filter(({ ended, isMissing }) => !ended && !isMissing),
      ({ place }) => place,
    );
  }

  /** Marks items that the source no longer shows as deleted. One that may only be hidden is restricted too. */
  recordMissing(place: KnownPlace, items: readonly (KnownItem & { mayBeHidden?: boolean })[]): Promise<Delivered> {
    const batch = new Batch(this.producer);
    const now = this.producer.clock();
    for (const { mayBeHidden, ...known } of items) {
      const missing = {
        ...known,
        isMissing: true,
        isSettled: undefined,
        isRestricted: known.isRestricted || mayBeHidden,
      };
      const { drafts, item } = restateItem(
        this.envelope(place, place.evidence, missing.isRestricted),
        missing,
        known.told?.links ?? [],
        now,
        now,
      );
      batch.add(drafts);
      batch.set(itemKey(item.ref), item);
    }
    return batch.send();
  }

  private envelope(place: KnownPlace, evidence: EvidenceRef, isRestricted: boolean | undefined): Envelope {
    const envelope = { ...envelopeOf(this.connection, place), evidence };
    return isRestricted
      ? { ...envelope, access: { classification: "restricted", allow: readersOf(this.connection, place) } }
      : envelope;
  }

  private async addPlace(batch: Batch, known: KnownPlace): Promise<KnownPlace> {
    const { drafts, place } = restatePlace(this.connection, known);
    // What was open in it would otherwise wait for ever.
    if (place.lifecycle === "deleted" && drafts.length > 0)
      await this.recordMissing(
        place,
        (await this.standingItems()).get(place.ref.id)?.filter(({ isOpen }) => isOpen) ?? [],
      );
    batch.add(drafts);
    batch.set(placeKey(place), place);
    return place;
  }

  private addReport(batch: Batch, place: KnownPlace, report: Report, isPolled: boolean): void {
    const { about: { ref, evidence } = place, states = [] } = report;
    const events = (report.events ?? []).filter(
      ({ type, actor }) => type !== REVIEWED || !this.bots.includes(actor?.login?.toLowerCase() ?? ""),
    );
    const isRestricted = report.item && this.addItem(batch, place, { ...report, events }, isPolled).isRestricted;
    for (const state of states) this.addState(batch, this.envelope(place, evidence, isRestricted), ref, state);
    for (const event of events)
      this.addEvent(batch, this.envelope(place, evidence, isRestricted || event.isRestricted), ref, event);
  }

  private addItem(batch: Batch, place: KnownPlace, report: Report, isPolled: boolean): KnownItem {
    const { about, item: seen, events } = report as Required<Report>;
    const now = this.producer.clock();
    const known = batch.get<KnownItem>(itemKey(about.ref));
    const learned = learnItem(known, about.ref, place.ref.id, seen, isPolled);
    const envelope = this.envelope(place, about.evidence, learned.item.isRestricted);
    // A late hook from where the item used to be must not bring back that place's access.
    const { drafts, item } =
      learned.item.place === place.ref.id
        ? restateItem(envelope, learned.item, learned.links, known ? seen.updatedAt : seen.createdAt, now)
        : { drafts: [], item: known ?? learned.item };
    const described: Content = {
      kind: "entity.observed",
      subject: item.ref,
      data: { name: seen.name, attributes: seen.attributes },
    };
    // Its id leaves out the access, or an erased title could come back under a new one.
    batch.add([...drafts, saying(envelope, described, seen.updatedAt, wholeSeconds(seen.updatedAt))]);
    if (isPolled) batch.add(correctGuesses(envelope, item, events, now));
    const isSettled = seen.updatedAt === item.updatedAt && report.at - item.updatedAt > SETTLES_AFTER;
    batch.set(itemKey(item.ref), isPolled ? { ...item, guessed: undefined, isSettled } : withGuesses(item, events));
    return item;
  }

  private addState(
    batch: Batch,
    envelope: Envelope,
    subject: EntityRef,
    { field, value, at, occasion, sequence }: StateChange,
  ): void {
    const content: Content = {
      kind: "state.observed",
      subject,
      data: { field, operation: value === undefined ? "unset" : "set", value },
    };
    batch.add([
      occasion
        ? draftOf(envelope, eventId(subject, occasion), content, at, sequence)
        : saying(envelope, content, at, wholeSeconds(at), sequence),
    ]);
  }

  private addEvent(
    batch: Batch,
    envelope: Envelope,
    subject: EntityRef,
    { type, occasion, at, attributes, actor: account, sequence }: SourceEvent,
  ): void {
    const id = eventId(subject, occasion);
    const actor = account && this.addPerson(batch, envelope, account, at);
    batch.add([
      draftOf(envelope, id, { kind: "event.occurred", subject, data: { type, actor, attributes } }, at, sequence),
    ]);
    if (type === REVIEWED && actor && account.login)
      batch.set(reviewsBy(account.login) + id, {
        id,
        change: subject,
        reviewer: actor,
        envelope,
      } satisfies KnownReview);
  }

  private addPerson(batch: Batch, envelope: Envelope, { id, login, name }: Account, at: number): EntityRef {
    const subject = { type: TYPE.person, id: `${this.connection.name}/user/${id}` };
    if (!login) return subject;
    const data = { name: name ?? login, attributes: { key: `@${login}` } };
    // Once for a place, and apart for what is restricted, which must not keep the ordinary fact from being said.
    batch.add([
      saying(envelope, { kind: "entity.observed", subject, data }, at, [
        envelope.container,
        envelope.access.classification === "restricted",
      ]),
    ]);
    return subject;
  }
}
