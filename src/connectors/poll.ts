import { MINUTE, parseSpan, SECOND } from "../util/time.js";
import { pollCatalog, readCatalog } from "./backstage/poll.js";
import { type Connection, groupsOf, tracksWork, type WorkConnection } from "./connection.js";
import { githubDirectory } from "./github/poll.js";
import { gitlabDirectory } from "./gitlab/poll.js";
import { jiraDirectory } from "./jira/poll.js";
import type { Reach } from "./kit/poll/api.js";
import type { VendorClient } from "./kit/poll/feed.js";
import { type Failure, type PollOptions, PollRun } from "./kit/poll/run.js";
import { pollWork } from "./kit/poll/work.js";

const DEFAULT_EVERY = "5m";
/** Under cron, with no `every` to say how often that is. */
const DAILY = "25h";
const FAILURES_TOLD = 3;

export function intervalOf({ every = DEFAULT_EVERY }: Connection): number {
  return parseSpan(every) ?? 0;
}

/** One poll may be missed, and the next be slow. */
function expectation(connection: Connection, isOnce: boolean): string {
  if (isOnce && !connection.every) return DAILY;
  return `${Math.ceil((2 * intervalOf(connection) + 10 * MINUTE) / (60 * SECOND))}m`;
}

function directoryOf(reach: Reach, connection: WorkConnection): VendorClient {
  if (connection.type === "jira") return jiraDirectory(reach, connection);
  return (connection.type === "gitlab" ? gitlabDirectory : githubDirectory)(reach, connection);
}

function poll(round: PollRun, connection: Connection): Promise<void> {
  return tracksWork(connection)
    ? pollWork(round, connection, directoryOf(round.reach, connection))
    : pollCatalog(round, connection);
}

/** Says what the source shows, and stores nothing. Throws if that is nothing. */
export async function probe(connection: Connection, reach: Reach): Promise<string> {
  let found: unknown[];
  if (tracksWork(connection)) {
    const [directory, named] = [
      directoryOf(reach, connection),
      connection.projects?.filter((name) => !name.endsWith("*")),
    ];
    found = await (named?.length
      ? Promise.all(named.map((name) => directory.find(name)))
      : directory.list(groupsOf(connection)?.[0]));
  } else {
    const faults: string[] = [];
    found = await readCatalog(reach, connection, (cause) => faults.push(cause));
    if (faults.length > 0) throw new Error(faults[0]);
  }
  if (found.length === 0) throw new Error("It lists nothing");
  return `${tracksWork(connection) ? "projects" : "entities"} found: ${found.length}`;
}

export function describeFailure({ part, cause }: Failure, naming: "name" | "publicName"): string {
  return part ? `${part[naming]}: ${cause}` : cause;
}

/** In a fixed order, so that a lasting fault is one fact and not one a poll. */
function summarise(failures: readonly Failure[]): string | undefined {
  const lines = failures.map((failure) => describeFailure(failure, "publicName")).sort();
  const more = lines.length > FAILURES_TOLD ? [`and ${lines.length - FAILURES_TOLD} more`] : [];
  return [...lines.slice(0, FAILURES_TOLD), ...more].join("; ") || undefined;
}

/** Polls once, and tells Sensus how that went. It throws only if that cannot be told. */
export async function pollOnce(
  connection: Connection,
  options: PollOptions & { isOnce?: boolean | undefined },
): Promise<PollRun> {
  const round = new PollRun(options);
  await round.attempt(undefined, async () => {
    if (connection.token_env && !options.token)
      throw new Error(`${connection.token_env} is not set where sensus connect runs`);
    if (/[^!-~]/.test(options.token ?? ""))
      throw new Error(`${connection.token_env} holds characters that no token has`);
    await poll(round, connection);
  });
  if (!options.patience?.signal?.aborted)
    await options.producer.heartbeat(expectation(connection, Boolean(options.isOnce)), summarise(round.failures));
  return round;
}
