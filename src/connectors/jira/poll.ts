import { z } from "zod";
import { TYPE } from "../../packs/software/vocabulary.js";
import type { JiraConnection } from "../connection.js";
import { list, read } from "../kit/payload.js";
import { Api, collect, type Query, type Reach, SourceError, tokenRefused } from "../kit/poll/api.js";
import type { Site, VendorClient } from "../kit/poll/feed.js";
import { issueRef, issueReport, toPlace } from "./mapping.js";
import { FIELDS, history, issue, offsetPage, project, type Status, status, tokenPage } from "./payload.js";

const PAGE_SIZE = 100;
const THROTTLE_MS = 10_000;
const WITH_HISTORY = { fields: FIELDS, expand: "changelog" };

const histories = z.array(history);
const statusList = z.array(status);

async function* byOffset(api: Api, path: string, query: Query = {}): AsyncGenerator<unknown[]> {
  for (let startAt = 0; ; ) {
    const {
      issues,
      values = issues ?? [],
      total,
      isLast,
    } = read(offsetPage, await api.get(path, { ...query, startAt, maxResults: PAGE_SIZE }));
    yield values;
    startAt += values.length;
    if (values.length === 0 || (isLast ?? startAt >= (total ?? 0))) return;
  }
}

/** A page may be short, or empty, and still not be the last. */
async function* byToken(api: Api, path: string, query: Query): AsyncGenerator<unknown[]> {
  const seen = new Set<string>();
  for (let nextPageToken: string | undefined; ; ) {
    const page = read(tokenPage, await api.get(path, { ...query, nextPageToken, maxResults: PAGE_SIZE }));
    yield page.issues;
    if (page.isLast || !page.nextPageToken) return;
    if (seen.has(page.nextPageToken)) throw new SourceError("Its pages lead in a circle");
    nextPageToken = page.nextPageToken;
    seen.add(nextPageToken);
  }
}

/** Cloud is told from Data Center by `email`, which only its tokens need. */
export function jiraDirectory(reach: Reach, connection: JiraConnection): VendorClient {
  const { url, email } = connection;
  const { token } = reach;
  const api = new Api(
    {
      base: `${url}/rest/api/${email ? 3 : 2}`,
      headers: {
        authorization: email ? `Basic ${Buffer.from(`${email}:${token}`).toString("base64")}` : `Bearer ${token}`,
      },
      inFlight: 4,
      throttleOf: (reply) => (reply.status === 429 ? THROTTLE_MS : undefined),
      check({ headers }) {
        if (/AUTHENTICATED_FAILED|AUTHENTICATION_DENIED/.test(headers.get("x-seraph-loginreason") ?? ""))
          throw tokenRefused();
      },
    },
    reach,
  );
  // Jira answers an expired token as it would a stranger: with 200 and nothing. Only this call refuses one.
  let signedIn: Promise<unknown> | undefined;
  const asMember = (): Promise<unknown> => (signedIn ??= api.get("/myself"));
  let known: Promise<Map<string, Status>> | undefined;
  const statuses = (): Promise<Map<string, Status>> =>
    (known ??= api.get("/status").then((all) => new Map(read(statusList, all).map((one) => [one.id, one]))));

  function siteOf(row: unknown): Site {
    const place = toPlace(connection, read(project, row));
    const issues: Site["feeds"][number] = {
      name: "issues",
      pages({ since, isFull }) {
        // A bare number is milliseconds since 1970. A written date would be read in the account's own time zone.
        const recent = `updated >= ${Math.floor(since / 1000)}`;
        const jql = `project = ${Number(place.number)} AND ${isFull ? `(${recent} OR statusCategory != Done)` : recent} ORDER BY updated DESC`;
        return email
          ? byToken(api, "/search/jql", { jql, ...WITH_HISTORY })
          : byOffset(api, "/search", { jql, ...WITH_HISTORY });
      },
      entry(listed) {
        const found = read(issue, listed);
        return {
          item: { ref: issueRef(connection, found), updatedAt: found.fields.updated ?? 0 },
          async report(at) {
            const { histories: embedded = [], total } = found.changelog ?? {};
            const isCut = (total ?? 0) > embedded.length;
            const all =
              isCut && email
                ? read(histories, await collect(byOffset(api, `/issue/${encodeURIComponent(found.id)}/changelog`)))
                : embedded;
            return issueReport(
              connection,
              found,
              { histories: all, statuses: await statuses(), isWhole: !isCut || all !== embedded },
              at,
            );
          },
        };
      },
      tracks: {
        type: TYPE.workItem,
        async find(id) {
          // Asked again, since the token may have expired during the listing.
          await api.get("/myself");
          return api.get(`/issue/${encodeURIComponent(id)}`, WITH_HISTORY);
        },
        canHide: true,
      },
    };
    return { place, feeds: [issues] };
  }

  return {
    async list() {
      await asMember();
      return (email ? await collect(byOffset(api, "/project/search")) : read(list, await api.get("/project"))).map(
        siteOf,
      );
    },
    async find(name) {
      await asMember();
      return siteOf(await api.get(`/project/${encodeURIComponent(name)}`));
    },
  };
}
