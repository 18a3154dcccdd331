import { z } from "zod";
import { DAY, formatTime, type Micros } from "../../util/time.js";
import type { Api, QueryParameters } from "../common/api.js";
import { list, parseVendorTime, read, textIn } from "../common/payload.js";
import type { FeedRequest } from "../kit/poll/feed.js";

/** GitHub returns at most this many runs for one filtered query. */
const RUNS_LISTED = 1000;
/** Runs and deployments are listed by when they began. Nearly all end within this time. */
const USUAL_RUN = DAY;
/** A run can be repeated, or wait for approval, for about a month. Only the daily reconciliation looks that far back. */
const LONGEST_RUN = 35 * DAY;

const runList = z.object({ workflow_runs: list });

/** A row with no readable time counts as new, so that reading it reports the fault. */
export function timeOf(row: unknown, field: string): Micros {
  return parseVendorTime(textIn(row, field)) ?? Number.POSITIVE_INFINITY;
}

/**
 * Yields the rows that were updated since the last poll, newest first.
 *
 * We filter by time here and not in the query. A `since` parameter would change the URL at every poll and defeat the
 * ETag, and a 304 costs no quota. GitHub ends a filtered list of runs after `RUNS_LISTED` rows, so when we reach that
 * end we ask again for the runs created up to the last one that we saw.
 */
export async function* newest(
  api: Api,
  path: string,
  query: QueryParameters,
  listing: FeedRequest,
  sortedBy: "updated_at" | "created_at",
): AsyncGenerator<unknown[]> {
  const oldest = listing.since - (sortedBy === "created_at" ? (listing.isFull ? LONGEST_RUN : USUAL_RUN) : 0);
  const etag = listing.etag;
  listing.etag = undefined;
  for (let before: Micros | undefined, count = 0; ; count = 0) {
    const created = before === undefined ? undefined : `<=${formatTime(before).replace(".000", "")}`;
    let last = Number.NEGATIVE_INFINITY;
    for await (const page of api.pages(path, { ...query, created, per_page: 100 }, created ? undefined : etag)) {
      listing.etag ??= page.etag;
      if (page.body === undefined) return;
      const rows = Array.isArray(page.body) ? page.body : read(runList, page.body).workflow_runs;
      yield rows.filter((row) => timeOf(row, "updated_at") >= listing.since);
      count += rows.length;
      last = timeOf(rows.at(-1), sortedBy);
      if (last < oldest) return;
    }
    if (!query.branch || count < RUNS_LISTED || last >= (before ?? Number.POSITIVE_INFINITY)) return;
    before = last;
  }
}
