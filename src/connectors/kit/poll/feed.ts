import type { EntityRef } from "../../../protocol/observation.js";
import type { Micros } from "../../../util/time.js";
import type { Project, ProjectReport } from "../report.js";
import type { FEEDS } from "../settings.js";

/** What a poll asks of a feed. */
export interface FeedRequest {
  since: Micros;
  /** If true, the feed also lists every item that is still open, however old it is. */
  isFull: boolean;
  /** The ETag that the last poll saved. A feed may overwrite it, and the new value is saved for the next poll. */
  etag?: string | undefined;
}

/**
 * One row of a listing. If it has an `item`, `report` is called only when that item has changed, which saves requests.
 */
export interface FeedEntry {
  item?: { ref: EntityRef; updatedAt: Micros };
  report(at: Micros): Promise<ProjectReport | undefined> | ProjectReport | undefined;
}

/** A listing of one kind of thing in one project, such as its changes. */
export interface Feed {
  name: (typeof FEEDS)[number];
  /**
   * Yields the newest rows first. A row that changes during the listing then moves to the front, where the next poll
   * finds it.
   */
  pages(listing: FeedRequest): AsyncIterable<unknown[]>;
  entry(row: unknown): FeedEntry;
  /**
   * A feed of items that can be deleted gives their type, and a way to fetch one that is no longer listed. `canHide`
   * says that an item which is not found may have been made confidential instead.
   */
  tracks?: { type: string; find(locator: string): Promise<unknown>; canHide: boolean };
}

/** A project, with the feeds that can be polled in it. */
export interface ProjectFeeds {
  project: Project;
  feeds: Feed[];
}

/** What is particular to polling one vendor. */
export interface VendorClient {
  /** Lists a group's projects, or without a group, all projects of which the token's account is a member. */
  list(group: string | undefined): Promise<ProjectFeeds[]>;
  /** Fetches one project by its path, key or number. */
  find(name: string): Promise<ProjectFeeds>;
}
