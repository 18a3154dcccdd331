import pLimit from "p-limit";
import { SensusError } from "../../../protocol/errors.js";
import { required } from "../../../util/errors.js";
import { DAY, MINUTE, type Micros, parseSpan } from "../../../util/time.js";
import { follows, type WorkConnection } from "../../connection.js";
import { itemKey, type KnownItem } from "../record/items.js";
import { type KnownPlace, placeKey } from "../record/places.js";
import { Recorder } from "../record/recorder.js";
import type { Place, Report } from "../report.js";
import { hasStatus } from "./api.js";
import type { Entry, Feed, Listing, Site, VendorClient } from "./feed.js";
import { Survey } from "./places.js";
import type { PollRun } from "./run.js";

const CURSORS = "cursor/";
/** Covers clocks that differ, and search indexes that lag. */
const OVERLAP = 10 * MINUTE;
const RECONCILE_EVERY = DAY;
const PLACES_AT_ONCE = 4;

interface Cursor {
  polledAt: Micros;
  reconciledAt: Micros;
  backfill: string;
  etag?: string | undefined;
}

/** Keeps the successes of work that failed in part, and then fails. */
async function settle<Value>(
  tasks: readonly (() => Promise<Value> | Value)[],
  keep: (values: Value[]) => Promise<void>,
): Promise<void> {
  const outcomes = await Promise.allSettled(tasks.map(async (task) => task()));
  await keep(outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : [])));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

/** Backfills, polls and reconciles a connection's places. A backfill is only the first reconciliation. */
class WorkPoll {
  private items: Promise<Map<string, KnownItem[]>> | undefined;

  constructor(
    private readonly round: PollRun,
    private readonly connection: WorkConnection,
    private readonly recorder: Recorder,
    private readonly survey: Survey,
    private readonly cursors: ReadonlyMap<string, Cursor>,
  ) {}

  async pollSite({ place, feeds }: Site): Promise<void> {
    const { round, connection, survey } = this;
    const { backfill } = connection;
    const horizon = survey.at - (parseSpan(backfill) ?? 0);
    const advanced: [string, Cursor][] = [];
    for (const feed of feeds.filter(({ name }) => connection.type === "jira" || !connection.skip.includes(name))) {
      const key = `${CURSORS}${place.ref.id}/${feed.name}`;
      const cursor = this.cursors.get(key);
      const isBackfilled = cursor?.backfill === backfill;
      const isFull =
        !isBackfilled ||
        round.options.reconcile ||
        round.options.allowDeletions ||
        survey.at - cursor.reconciledAt >= RECONCILE_EVERY;
      if (!isFull && place.lifecycle === "archived") continue;
      const polledAt = (isBackfilled ? cursor.polledAt : horizon) - OVERLAP;
      const listing: Listing = isFull
        ? { isFull, since: Math.min(polledAt, feed.tracks ? horizon : polledAt - RECONCILE_EVERY) }
        : { isFull: false, since: polledAt, etag: cursor.etag };
      if (await round.attempt(survey.partOf(place, feed.name), () => this.pollFeed(place, feed, listing))) {
        const reconciledAt = isFull ? survey.at : cursor.reconciledAt;
        advanced.push([key, { polledAt: survey.at, reconciledAt, backfill, etag: listing.etag }]);
      }
    }
    await round.options.producer.remember(advanced);
    round.counts.placesDone++;
  }

  private async pollFeed(place: Place, feed: Feed, listing: Listing): Promise<void> {
    const listed = new Set<string>();
    const faults: unknown[] = [];
    for await (const rows of feed.pages(listing)) {
      // One unreadable row is reported, and costs no other.
      await settle(
        rows.map((row) => () => feed.entry(row)),
        (entries) => this.take(entries, listed),
      ).catch((error: unknown) => {
        if (hasStatus(error, 403, 404, 410, 500) || (error instanceof SensusError && !error.retryable))
          faults.push(error);
        else throw error;
      });
    }
    if (faults.length > 0) throw faults[0];
    if (listing.isFull && feed.tracks) await this.sweep(place, feed, listing.since, listed);
  }

  /** Skips what is unchanged, which is also how an interrupted backfill goes on. */
  private async take(entries: readonly Entry[], listed: Set<string>): Promise<void> {
    const { round, survey } = this;
    const keys = entries.flatMap(({ item }) => (item ? itemKey(item.ref) : []));
    const known = await round.options.producer.recall<KnownItem>(keys);
    for (const key of keys) listed.add(key);
    const changed = entries.filter(({ item }) => {
      const before = item && known.get(itemKey(item.ref));
      return !before?.isSettled || before.updatedAt !== item?.updatedAt;
    });
    await settle(
      changed.map((entry) => () => entry.report(survey.at)),
      async (found) => {
        const reports = found.filter((report): report is Report => report !== undefined);
        round.count(await this.recorder.record(reports, true));
        round.counts.items += reports.filter(({ item }) => item).length;
        for (const report of reports) round.quickAnswers.note(report);
      },
    );
  }

  /** Asks for each item that a whole listing should have had, since rows also slip between pages or move away. */
  private async sweep(place: Place, feed: Feed, since: Micros, listed: ReadonlySet<string>): Promise<void> {
    const { type, find, canHide } = required(feed.tracks, "a tracked feed");
    const unlisted = (await this.itemsIn(place)).filter(
      (item) =>
        item.ref.type === type && (item.isOpen || item.updatedAt > since + OVERLAP) && !listed.has(itemKey(item.ref)),
    );
    const missing: (KnownItem & { mayBeHidden: boolean })[] = [];
    const findOne = async (item: KnownItem): Promise<Entry[]> => {
      try {
        const entry = feed.entry(await find(item.locator));
        const now = (await entry.report(this.survey.at))?.place;
        const isFollowed =
          now && (this.survey.sites.has(placeKey(now)) || follows(this.connection, [now.path, now.number]));
        if (isFollowed && entry.item?.ref.id === item.ref.id) return [entry];
        missing.push({ ...item, mayBeHidden: canHide });
      } catch (error) {
        if (!hasStatus(error, 403, 404, 410)) throw error;
        missing.push({ ...item, mayBeHidden: canHide && error.status !== 410 });
      }
      return [];
    };
    await settle(
      unlisted.map((item) => () => findOne(item)),
      (entries) => this.take(entries.flat(), new Set()),
    );
    this.round.guardDeletions(feed.name, missing.length, listed.size);
    if (missing.length > 0) this.round.count(await this.recorder.recordMissing(await this.known(place), missing));
  }

  private async known(place: Place): Promise<KnownPlace> {
    const key = placeKey(place);
    return required((await this.round.options.producer.recall<KnownPlace>([key])).get(key), "a place");
  }

  private async itemsIn({ ref }: Place): Promise<KnownItem[]> {
    this.items ??= this.recorder.standingItems();
    return (await this.items).get(ref.id) ?? [];
  }
}

export async function pollWork(round: PollRun, connection: WorkConnection, directory: VendorClient): Promise<void> {
  const { producer } = round.options;
  const recorder = new Recorder(connection, producer);
  round.counts.reviewsWithdrawn = await recorder.withdrawBots();
  const survey = await Survey.take(round, connection, directory, recorder);
  const poll = new WorkPoll(round, connection, recorder, survey, await producer.recall({ prefix: CURSORS }));
  round.counts.places = survey.sites.size;

  await pLimit(PLACES_AT_ONCE).map(survey.sites.values(), (site) =>
    round.attempt(survey.partOf(site.place), () => poll.pollSite(site)),
  );
}
