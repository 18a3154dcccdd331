import { formatTime } from "../../util/time.js";
import type { Api } from "../common/api.js";
import { read, textIn } from "../common/payload.js";
import type { FeedRequest } from "../kit/poll/feed.js";
import { type GitHubPull, threadComment } from "./payload.js";

/**
 * A reply in a thread is a review of its own, which a timeline leaves out. To spare a request for each pull request, we
 * list the repository's recent comments once, and fetch the reviews of only those that have a reply.
 */
export class ReviewThreads {
  listing: FeedRequest = { since: 0, isFull: true };
  private answered: Promise<Set<number>> | undefined;

  constructor(
    private readonly api: Api,
    private readonly base: string,
  ) {}

  async repliesTo({ number, created_at }: GitHubPull, timeline: readonly unknown[]): Promise<unknown[]> {
    if (!timeline.some((row) => textIn(row, "event") === "reviewed")) return [];
    const isOlderThanBackfill = this.listing.isFull && created_at < this.listing.since;
    this.answered ??= this.listAnswered();
    return (await this.answered).has(number) || isOlderThanBackfill
      ? this.api.all(`${this.base}/pulls/${number}/reviews`)
      : [];
  }

  private async listAnswered(): Promise<Set<number>> {
    const since = formatTime(this.listing.since).replace(/\.\d+/, "");
    const rows = await this.api.all(`${this.base}/pulls/comments`, { since });
    const replies = rows.map((row) => read(threadComment, row)).filter(({ in_reply_to_id }) => in_reply_to_id);
    return new Set(replies.map(({ pull_request_url }) => Number(pull_request_url.split("/").at(-1))));
  }
}
