import pLimit from "p-limit";
import { SensusError } from "../../../protocol/errors.js";
import { required } from "../../../util/errors.js";
import { DAY, MINUTE, type Micros, parseSpan } from "../../../util/time.js";
import { hasStatus } from "../../common/api.js";
import { itemKey, type KnownItem } from "../record/items.js";
import { type KnownProject, projectKey } from "../record/projects.js";
import type { Recorder } from "../record/recorder.js";
import type { Project, ProjectReport } from "../report.js";
import type { ProjectConnection } from "../settings.js";
import { follows } from "../settings.js";
import { ProjectDiscovery } from "./discovery.js";
import type { Feed, FeedEntry, FeedRequest, ProjectFeeds, VendorClient } from "./feed.js";
import type { ProjectPollRun } from "./run.js";

const CURSORS = "cursor/";
/** Each poll reaches this far back before the last one, to allow for clocks that differ and search indexes that lag. */
const OVERLAP = 10 * MINUTE;
const RECONCILE_EVERY = DAY;
const PROJECTS_AT_ONCE = 4;

interface Cursor {
  polledAt: Micros;
  reconciledAt: Micros;
  backfill: string;
  etag?: string | undefined;
}

/** Runs all tasks and passes the successful results to `keep`. It then throws the first failure, if there was one. */
async function keepSuccesses<Value>(
  tasks: readonly (() => Promise<Value> | Value)[],
  keep: (values: Value[]) => Promise<void>,
): Promise<void> {
  const outcomes = await Promise.allSettled(tasks.map(async (task) => task()));
  await keep(outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : [])));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

/**
 * Polls a connection's projects. Each feed has a cursor, and an ordinary poll lists only what has changed since then.
 * Once a day a poll reconciles: it lists everything in the backfill period or still open, and looks for what has been
 * deleted. The backfill is simply the first reconciliation.
 */
class ProjectPoll {
  private items: Promise<Map<string, KnownItem[]>> | undefined;

  constructor(
    private readonly run: ProjectPollRun,
    private readonly connection: ProjectConnection,
    private readonly recorder: Recorder,
    private readonly discovery: ProjectDiscovery,
    private readonly cursors: ReadonlyMap<string, Cursor>,
  ) {}

  async pollProject({ project, feeds }: ProjectFeeds): Promise<void> {
    const { run, connection, discovery } = this;
    const { backfill } = connection;
    const horizon = discovery.at - (parseSpan(backfill) ?? 0);
    const advanced: [string, Cursor][] = [];
    for (const feed of feeds.filter(({ name }) => !connection.skip?.includes(name))) {
      const key = `${CURSORS}${project.ref.id}/${feed.name}`;
      const cursor = this.cursors.get(key);
      const isBackfilled = cursor?.backfill === backfill;
      const isFull =
        !isBackfilled ||
        run.options.reconcile ||
        run.options.allowDeletions ||
        discovery.at - cursor.reconciledAt >= RECONCILE_EVERY;
      if (!isFull && project.lifecycle === "archived") continue;
      const polledAt = (isBackfilled ? cursor.polledAt : horizon) - OVERLAP;
      const listing: FeedRequest = isFull
        ? { isFull, since: Math.min(polledAt, feed.tracks ? horizon : polledAt - RECONCILE_EVERY) }
        : { isFull: false, since: polledAt, etag: cursor.etag };
      if (await run.attempt(discovery.partOf(project, feed.name), () => this.pollFeed(project, feed, listing))) {
        const reconciledAt = isFull ? discovery.at : cursor.reconciledAt;
        advanced.push([key, { polledAt: discovery.at, reconciledAt, backfill, etag: listing.etag }]);
      }
    }
    await run.options.producer.remember(advanced);
    run.counts.projectsDone++;
  }

  private async pollFeed(project: Project, feed: Feed, listing: FeedRequest): Promise<void> {
    const listed = new Set<string>();
    const faults: unknown[] = [];
    for await (const rows of feed.pages(listing)) {
      // An unreadable row fails the feed only at the end, so that the other rows are still recorded.
      await keepSuccesses(
        rows.map((row) => () => feed.entry(row)),
        (entries) => this.take(entries, listed),
      ).catch((error: unknown) => {
        if (hasStatus(error, 403, 404, 410, 500) || (error instanceof SensusError && !error.retryable))
          faults.push(error);
        else throw error;
      });
    }
    if (faults.length > 0) throw faults[0];
    if (listing.isFull && feed.tracks) await this.sweep(project, feed, listing.since, listed);
  }

  /** Records the entries that have changed. Because the others are skipped, an interrupted backfill resumes cheaply. */
  private async take(entries: readonly FeedEntry[], listed: Set<string>): Promise<void> {
    const { run, discovery } = this;
    const keys = entries.flatMap(({ item }) => (item ? itemKey(item.ref) : []));
    const known = await run.options.producer.recall<KnownItem>(keys);
    for (const key of keys) listed.add(key);
    const changed = entries.filter(({ item }) => {
      const before = item && known.get(itemKey(item.ref));
      return !before?.isSettled || before.updatedAt !== item?.updatedAt;
    });
    await keepSuccesses(
      changed.map((entry) => () => entry.report(discovery.at)),
      async (found) => {
        const reports = found.filter((report): report is ProjectReport => report !== undefined);
        run.count(await this.recorder.record(reports, true));
        run.counts.items += reports.filter(({ item }) => item).length;
        for (const report of reports) run.quickAnswers.note(report);
      },
    );
  }

  /**
   * Finds deleted items. We fetch each known item that a full listing lacked before we believe that it is gone, because
   * a row can also slip between two pages or move to another project.
   */
  private async sweep(project: Project, feed: Feed, since: Micros, listed: ReadonlySet<string>): Promise<void> {
    const { type, find, canHide } = required(feed.tracks, "a tracked feed");
    const unlisted = (await this.itemsIn(project)).filter(
      (item) =>
        item.ref.type === type && (item.isOpen || item.updatedAt > since + OVERLAP) && !listed.has(itemKey(item.ref)),
    );
    const missing: (KnownItem & { mayBeHidden: boolean })[] = [];
    const findOne = async (item: KnownItem): Promise<FeedEntry[]> => {
      try {
        const entry = feed.entry(await find(item.locator));
        const now = (await entry.report(this.discovery.at))?.project;
        const isFollowed =
          now && (this.discovery.followed.has(projectKey(now)) || follows(this.connection, [now.path, now.number]));
        if (isFollowed && entry.item?.ref.id === item.ref.id) return [entry];
        missing.push({ ...item, mayBeHidden: canHide });
      } catch (error) {
        if (!hasStatus(error, 403, 404, 410)) throw error;
        missing.push({ ...item, mayBeHidden: canHide && error.status !== 410 });
      }
      return [];
    };
    await keepSuccesses(
      unlisted.map((item) => () => findOne(item)),
      (entries) => this.take(entries.flat(), new Set()),
    );
    this.run.guardDeletions(feed.name, missing.length, listed.size);
    if (missing.length > 0) this.run.count(await this.recorder.recordMissing(await this.known(project), missing));
  }

  private async known(project: Project): Promise<KnownProject> {
    const key = projectKey(project);
    return required((await this.run.options.producer.recall<KnownProject>([key])).get(key), "a project");
  }

  private async itemsIn({ ref }: Project): Promise<KnownItem[]> {
    this.items ??= this.recorder.existingItems();
    return (await this.items).get(ref.id) ?? [];
  }
}

export async function pollProjects(
  run: ProjectPollRun,
  connection: ProjectConnection,
  client: VendorClient,
  recorder: Recorder,
): Promise<void> {
  const { producer } = run.options;
  run.counts.reviewsWithdrawn = await recorder.withdrawBots();
  const discovery = await ProjectDiscovery.take(run, connection, client, recorder);
  const poll = new ProjectPoll(run, connection, recorder, discovery, await producer.recall({ prefix: CURSORS }));
  run.counts.projects = discovery.followed.size;

  await pLimit(PROJECTS_AT_ONCE).map(discovery.followed.values(), (polled) =>
    run.attempt(discovery.partOf(polled.project), () => poll.pollProject(polled)),
  );
}
