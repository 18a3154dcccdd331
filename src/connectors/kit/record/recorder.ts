import type { Producer } from "../../../client/producer.js";
import { TYPE } from "../../../packs/software/vocabulary.js";
import type { EntityRef, EvidenceRef } from "../../../protocol/observation.js";
import { groupBy } from "../../../util/collections.js";
import { MINUTE } from "../../../util/time.js";
import { Batch, type Delivered } from "../../common/batch.js";
import { contentAddressedDraft, draftOf, type FactContent, type FactEnvelope } from "../../common/emitted-state.js";
import { wholeSeconds } from "../../common/payload.js";
import { amendFromMemory, memoryKeys, withdrawalsIn } from "../memory/amend.js";
import type { ProjectReport, SourceEvent, StateChange, VendorAccount } from "../report.js";
import { sameAs } from "../report.js";
import type { ProjectConnection } from "../settings.js";
import { follows } from "../settings.js";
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
import {
  envelopeOf,
  type KnownProject,
  learnProject,
  namesOf,
  PROJECTS,
  projectKey,
  readersOf,
  restateProject,
} from "./projects.js";

/** GitLab moves an item's `updated_at` at most once a minute, so a poll sooner than this may not have seen it all. */
const SETTLES_AFTER = 2 * MINUTE;

/** Turns reports into facts. Hooks and polls both go through it, so they give the same facts the same ids. */
export class Recorder {
  private readonly bots: string[];

  constructor(
    private readonly connection: ProjectConnection,
    private readonly producer: Producer,
    private readonly aliasOf: (path: string) => EntityRef,
  ) {
    this.bots = connection.bots ?? [];
  }

  /** Records reports. `isPolled` says that each one is current and has its item's whole history. */
  async record(reports: readonly ProjectReport[], isPolled: boolean): Promise<Delivered & { isFollowed: boolean }> {
    const { producer, connection } = this;
    const keys = reports.flatMap(({ project, about, item }) => [
      projectKey(project),
      ...(about && item ? [itemKey(about.ref)] : []),
    ]);
    const batch = new Batch(producer, await producer.recall([...keys, ...reports.flatMap(memoryKeys)]));
    let isFollowed = false;
    for (const report of reports) {
      const project = learnProject(batch.get(projectKey(report.project)), report.project, report.at, producer.clock());
      if (!follows(connection, namesOf(project))) continue;
      isFollowed = true;
      const amended = amendFromMemory(batch, report, isPolled, producer.clock());
      this.addReport(batch, await this.addProject(batch, project), amended, isPolled);
    }
    return { ...(await batch.send()), isFollowed };
  }

  /** Restates every known project, which also brings them into line with the config's `owners` and readers. */
  async reviseProjects(revise: (project: KnownProject) => KnownProject = (project) => project): Promise<void> {
    const projects = await this.producer.recall<KnownProject>({ prefix: PROJECTS });
    const batch = new Batch(this.producer, projects);
    for (const project of projects.values()) await this.addProject(batch, revise(project));
    await batch.send();
  }

  /** Withdraws the past reviews of the accounts that the config lists as bots, and returns how many there were. */
  async withdrawBots(): Promise<number> {
    let withdrawn = 0;
    for (const bot of this.bots) withdrawn += (await withdrawReviews(this.producer, bot)).accepted;
    return withdrawn;
  }

  /** Gives the items that have not been deleted or moved away, grouped by their project's id. */
  async existingItems(): Promise<Map<string, KnownItem[]>> {
    const all = await this.producer.recall<KnownItem>({ prefix: ITEMS });
    return groupBy(
      [...all.values()].filter(({ ended, isMissing }) => !ended && !isMissing),
      (item) => item.place,
    );
  }

  /** Marks items that the source no longer shows as deleted. One that may only be hidden is restricted too. */
  recordMissing(
    project: KnownProject,
    items: readonly (KnownItem & { mayBeHidden?: boolean; successor?: EntityRef | undefined })[],
  ): Promise<Delivered> {
    const batch = new Batch(this.producer);
    const now = this.producer.clock();
    for (const { mayBeHidden, successor, ...known } of items) {
      const missing = {
        ...known,
        isMissing: true,
        ended: successor ? ("archived" as const) : known.ended,
        isSettled: undefined,
        isRestricted: known.isRestricted || mayBeHidden,
      };
      const { drafts, item } = restateItem(
        this.envelope(project, project.evidence, missing.isRestricted),
        missing,
        successor ? [sameAs(known.ref, successor)] : (known.told?.links ?? []),
        now,
        now,
      );
      batch.add(drafts);
      batch.set(itemKey(item.ref), item);
    }
    return batch.send();
  }

  private envelope(project: KnownProject, evidence: EvidenceRef, isRestricted: boolean | undefined): FactEnvelope {
    const envelope = { ...envelopeOf(this.connection, project), evidence };
    return isRestricted
      ? { ...envelope, access: { classification: "restricted", allow: readersOf(this.connection, project) } }
      : envelope;
  }

  private async addProject(batch: Batch, known: KnownProject): Promise<KnownProject> {
    const { drafts, project } = restateProject(this.connection, known, this.aliasOf);
    // We mark a deleted project's open items as deleted too, or they would count as waiting for ever.
    if (project.lifecycle === "deleted" && drafts.length > 0)
      await this.recordMissing(
        project,
        (await this.existingItems()).get(project.ref.id)?.filter(({ isOpen }) => isOpen) ?? [],
      );
    batch.add(drafts);
    batch.set(projectKey(project), project);
    return project;
  }

  private addReport(batch: Batch, project: KnownProject, report: ProjectReport, isPolled: boolean): void {
    const { about: { ref, evidence } = project, states = [] } = report;
    const events = (report.events ?? []).filter(
      ({ type, actor }) => type !== REVIEWED || !this.bots.includes(actor?.login?.toLowerCase() ?? ""),
    );
    const isRestricted = report.item && this.addItem(batch, project, { ...report, events }, isPolled).isRestricted;
    for (const state of states) this.addState(batch, this.envelope(project, evidence, isRestricted), ref, state);
    for (const event of events)
      this.addEvent(batch, this.envelope(project, evidence, isRestricted || event.isRestricted), ref, event);
    batch.add(withdrawalsIn(report, this.envelope(project, evidence, isRestricted)));
  }

  private addItem(batch: Batch, project: KnownProject, report: ProjectReport, isPolled: boolean): KnownItem {
    const { about, item: seen, events } = report as Required<ProjectReport>;
    const now = this.producer.clock();
    const known = batch.get<KnownItem>(itemKey(about.ref));
    const learned = learnItem(known, about.ref, project.ref.id, seen, isPolled);
    const envelope = this.envelope(project, about.evidence, learned.item.isRestricted);
    // A late hook from the item's former project must not bring back that project's access.
    const { drafts, item } =
      learned.item.place === project.ref.id
        ? restateItem(envelope, learned.item, learned.links, known ? seen.updatedAt : seen.createdAt, now)
        : { drafts: [], item: known ?? learned.item };
    const described: FactContent = {
      kind: "entity.observed",
      subject: item.ref,
      data: { name: seen.name, attributes: seen.attributes },
    };
    // This fact's id does not depend on the access. If it did, a change of access would store an erased title again
    // under a new id.
    batch.add([...drafts, contentAddressedDraft(envelope, described, seen.updatedAt, wholeSeconds(seen.updatedAt))]);
    if (isPolled) batch.add(correctGuesses(envelope, item, events, now));
    const isSettled = seen.updatedAt === item.updatedAt && report.at - item.updatedAt > SETTLES_AFTER;
    batch.set(itemKey(item.ref), isPolled ? { ...item, guessed: undefined, isSettled } : withGuesses(item, events));
    return item;
  }

  private addState(
    batch: Batch,
    envelope: FactEnvelope,
    subject: EntityRef,
    { field, value, at, occasion, sequence }: StateChange,
  ): void {
    const content: FactContent = {
      kind: "state.observed",
      subject,
      data: { field, operation: value === undefined ? "unset" : "set", value },
    };
    batch.add([
      occasion
        ? draftOf(envelope, eventId(subject, occasion), content, at, sequence)
        : contentAddressedDraft(envelope, content, at, wholeSeconds(at), sequence),
    ]);
  }

  private addEvent(
    batch: Batch,
    envelope: FactEnvelope,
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

  private addPerson(batch: Batch, envelope: FactEnvelope, { id, login, name }: VendorAccount, at: number): EntityRef {
    const subject = { type: TYPE.person, id: `${this.connection.name}/user/${id}` };
    if (!login) return subject;
    const data = { name: name ?? login, attributes: { key: `@${login}` } };
    // A person is described once in each project, and once more for its restricted items. With a single id, a
    // restricted description that came first would make the ordinary one a duplicate, and hide the name from ordinary
    // readers.
    batch.add([
      contentAddressedDraft(envelope, { kind: "entity.observed", subject, data }, at, [
        envelope.container,
        envelope.access.classification === "restricted",
      ]),
    ]);
    return subject;
  }
}
