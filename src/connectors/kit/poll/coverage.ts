import type { Producer } from "../../../client/producer.js";
import { DAY, formatTime, type Micros, parseSpan } from "../../../util/time.js";
import type { PollRun } from "../../common/poll-run.js";
import { type KnownProject, PROJECTS } from "../record/projects.js";

export const CURSORS = "cursor/";
const COVERAGE = "coverage";
/** A feed that has failed for this long without ever being read stops holding back the coverage of the others. */
const WAITED_FOR = DAY;

/** How far one feed of one project has been read. */
export interface FeedCursor {
  polledAt: Micros;
  reconciledAt: Micros;
  backfill: string;
  etag?: string | undefined;
  /** The feed's history is whole from then on. Release 0.1.0 left this out, and its feeds are read again. */
  completeSince?: Micros | undefined;
}

/** What the connection has last said about its history, and when it began each backfill that has not ended. */
interface KnownCoverage {
  completeSince?: Micros | undefined;
  begun?: Record<string, Micros> | undefined;
}

export function completeSinceOf({ completeSince, reconciledAt, backfill }: FeedCursor): Micros {
  return completeSince ?? reconciledAt - (parseSpan(backfill) ?? 0);
}

async function recallCoverage(producer: Producer): Promise<KnownCoverage | undefined> {
  return (await producer.recall<KnownCoverage>([COVERAGE])).get(COVERAGE);
}

/**
 * Works out from when the history of all that a connection follows is whole: the latest such time of any feed. For a
 * feed that is not backfilled yet, that is when its backfill began. None of these times moves from poll to poll.
 *
 * A feed that the vendor refuses, or that keeps failing, is left out. The source shows as stale for it, and waiting
 * would leave every other project without numbers.
 */
export class Coverage {
  private readonly failed = new Set<string>();
  private readonly begun: Record<string, Micros>;

  private constructor(
    private readonly run: PollRun,
    private readonly cursors: ReadonlyMap<string, FeedCursor>,
    private readonly at: Micros,
    private known: KnownCoverage,
    feedKeys: readonly string[],
  ) {
    const waiting = feedKeys.filter((key) => !cursors.has(key));
    this.begun = Object.fromEntries(waiting.map((key) => [key, known.begun?.[key] ?? at]));
  }

  /** The caller keeps `cursors` up to date as feeds are read. */
  static async open(
    run: PollRun,
    cursors: ReadonlyMap<string, FeedCursor>,
    at: Micros,
    feedKeys: readonly string[],
  ): Promise<Coverage> {
    const coverage = new Coverage(run, cursors, at, (await recallCoverage(run.options.producer)) ?? {}, feedKeys);
    if (cursors.size === 0) await coverage.announce();
    return coverage;
  }

  /** The time from which the feeds that were backfilled are whole, if there are any. */
  get backfilledSince(): Micros | undefined {
    return latest(Array.from(this.cursors.values(), completeSinceOf));
  }

  noteFailure(key: string, isRefused: boolean): void {
    if (isRefused || this.at - (this.begun[key] ?? this.at) >= WAITED_FOR) this.failed.add(key);
  }

  /** Says at once that a long backfill is under way, because the process may not live to the end of the poll. */
  async announce(): Promise<void> {
    if (await this.settle()) await this.run.options.heartbeat?.(this.run);
  }

  /** Leaves the coverage for the poll's heartbeat, and says whether it has changed. */
  async settle(): Promise<boolean> {
    const before = this.known.completeSince;
    const begun = Object.entries(this.begun).filter(([key]) => !this.cursors.has(key));
    const awaited = begun.flatMap(([key, at]) => (this.failed.has(key) ? [] : at));
    const completeSince = latest([...awaited, this.backfilledSince]) ?? before;
    const isChanged = completeSince !== before;
    const mustSave = isChanged || begun.length + Object.keys(this.known.begun ?? {}).length > 0;
    this.run.completeSince = completeSince;
    this.known = { completeSince, begun: Object.fromEntries(begun) };
    if (mustSave) await this.run.options.producer.remember([[COVERAGE, this.known]]);
    return isChanged;
  }
}

function latest(times: readonly (Micros | undefined)[]): Micros | undefined {
  return times.reduce((a, b) => (a === undefined || (b !== undefined && b > a) ? b : a), undefined);
}

/**
 * Says, once, that a connection with hooks alone is whole from its first hook. The projects' checkpoints tell when that
 * was, also if an earlier release took it.
 */
export async function coverFromFirstHook(producer: Producer): Promise<void> {
  if (await recallCoverage(producer)) return;
  const projects = await producer.recall<KnownProject>({ prefix: PROJECTS });
  const firstSeen = Array.from(projects.values(), ({ told, seenAt }) => told?.at ?? seenAt);
  const completeSince = firstSeen.reduce((a, b) => Math.min(a, b), producer.clock());
  await producer.heartbeat(undefined, undefined, formatTime(completeSince));
  await producer.remember([[COVERAGE, { completeSince } satisfies KnownCoverage]]);
}
