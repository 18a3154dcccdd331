import type { EntityRef } from "../../../protocol/observation.js";
import type { Micros } from "../../../util/time.js";
import type { FEEDS } from "../../connection.js";
import type { Place, Report } from "../report.js";

/** What a poll asks of a feed. */
export interface Listing {
  since: Micros;
  /** Also all that is still open, however old. */
  isFull: boolean;
  /** From the last poll. A feed may replace it for the next. */
  etag?: string | undefined;
}

/** One row of a listing. With `item`, its report is only fetched if it has changed. */
export interface Entry {
  item?: { ref: EntityRef; updatedAt: Micros };
  report(at: Micros): Promise<Report | undefined> | Report | undefined;
}

/** One kind of thing in one place. */
export interface Feed {
  name: (typeof FEEDS)[number];
  /** Newest first, so that a row which changes meanwhile moves to where the next poll finds it. */
  pages(listing: Listing): AsyncIterable<unknown[]>;
  entry(row: unknown): Entry;
  /** For items that can be deleted: their type, and how to ask for one that is no longer listed. */
  tracks?: { type: string; find(locator: string): Promise<unknown>; canHide: boolean };
}

export interface Site {
  place: Place;
  feeds: Feed[];
}

/** What is particular to polling one vendor. */
export interface VendorClient {
  /** A group's places, or all that the token is a member of. */
  list(group: string | undefined): Promise<Site[]>;
  /** By path, key or number. */
  find(name: string): Promise<Site>;
}
