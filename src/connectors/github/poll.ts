import { z } from "zod";
import type { Reply } from "../../client/retry.js";
import { TYPE } from "../../packs/software/vocabulary.js";
import { isObject } from "../../util/json.js";
import { DAY, formatTime, type Micros } from "../../util/time.js";
import { Api, hasStatus, type QueryParameters, type SourceContext, SourceError } from "../common/api.js";
import { list, parseVendorTime, read, textIn } from "../common/payload.js";
import { issueReport, runReport } from "../kit/forge.js";
import type { Feed, FeedRequest, ProjectFeeds, VendorClient } from "../kit/poll/feed.js";
import type { ProjectConnection } from "../kit/settings.js";
import { pullReport, toChange, toDeployment, toIssue, toPipeline, toProject } from "./mapping.js";
import { deployment, deploymentStatus, issue, pull, repository, workflowRun } from "./payload.js";

const SECONDARY_WAIT_MS = 60_000;
/** GitHub returns at most this many runs for one filtered query. */
const RUNS_LISTED = 1000;
/** Runs and deployments are listed by when they began, which may be this long before they end. */
const LONGEST_RUN = DAY;

const runList = z.object({ workflow_runs: list });
const statuses = z.array(deploymentStatus);

function throttleOf({ status, headers, text }: Reply): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  if (headers.get("x-ratelimit-remaining") === "0")
    return Number(headers.get("x-ratelimit-reset")) * 1000 - Date.now() + 1000;
  const isLimit =
    status === 429 || headers.has("retry-after") || headers.has("gh-limited-by") || /secondary rate limit/i.test(text);
  return isLimit ? SECONDARY_WAIT_MS : undefined;
}

/** A row with no readable time counts as new, so that reading it reports the fault. */
function timeOf(row: unknown, field: string): Micros {
  return parseVendorTime(textIn(row, field)) ?? Number.POSITIVE_INFINITY;
}

/**
 * Yields the rows that were updated since the last poll, newest first.
 *
 * We filter by time here and not in the query. A `since` parameter would change the URL at every poll and defeat the
 * ETag, and a 304 costs no quota. GitHub ends a filtered list of runs after `RUNS_LISTED` rows, so when we reach that
 * end we ask again for the runs created up to the last one that we saw.
 */
async function* newest(
  api: Api,
  path: string,
  query: QueryParameters,
  listing: FeedRequest,
  sortedBy: "updated_at" | "created_at",
): AsyncGenerator<unknown[]> {
  const oldest = listing.since - (sortedBy === "created_at" ? LONGEST_RUN : 0);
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

function withFeeds(api: Api, connection: string, row: unknown): ProjectFeeds {
  const repo = read(repository, row);
  const project = toProject(connection, repo);
  const base = pathOf(project.path);
  async function* items(path: string, listing: FeedRequest): AsyncGenerator<unknown[]> {
    const order = { sort: "updated", direction: "desc" };
    yield* newest(api, `${base}/${path}`, { state: "all", ...order }, listing, "updated_at");
    if (!listing.isFull) return;
    for await (const rows of api.lists(`${base}/${path}`, { state: "open", ...order }))
      yield rows.filter((one) => timeOf(one, "updated_at") < listing.since);
  }

  const changes: Feed = {
    name: "changes",
    pages: (listing) => items("pulls", listing),
    entry(listed) {
      const request = read(pull, listed);
      return {
        item: toChange(project, request),
        report: async (at) =>
          pullReport(project, request, await api.all(`${base}/issues/${request.number}/timeline`), at),
      };
    },
    tracks: { type: TYPE.change, find: (number) => api.get(`${base}/pulls/${number}`), canHide: false },
  };
  const issues: Feed = {
    name: "issues",
    async *pages(listing) {
      for await (const rows of items("issues", listing))
        yield rows.filter((one) => !(isObject(one) && one.pull_request));
    },
    entry(listed) {
      const item = toIssue(project, read(issue, listed));
      return { item, report: (at) => issueReport(item, at) };
    },
    tracks: {
      type: TYPE.workItem,
      async find(number) {
        const found = await api.get(`${base}/issues/${number}`);
        // GitHub redirects a transferred issue to its successor. We treat the old one as gone; the new repository's
        // listing brings the new one.
        const home = read(issue, found).repository_url;
        if (home && !home.toLowerCase().endsWith(base.toLowerCase())) throw new SourceError("It was transferred", 410);
        return found;
      },
      canHide: false,
    },
  };
  const pipelines: Feed = {
    name: "pipelines",
    pages: (listing) =>
      newest(
        api,
        `${base}/actions/runs`,
        { branch: repo.default_branch ?? "main", exclude_pull_requests: true },
        listing,
        "created_at",
      ),
    entry: (listed) => ({
      report: (at) => runReport(project, toPipeline(project, repo, read(workflowRun, listed)), at),
    }),
  };
  const deployments: Feed = {
    name: "deployments",
    pages: (listing) => newest(api, `${base}/deployments`, {}, listing, "created_at"),
    entry: (listed) => ({
      async report(at) {
        const deployed = read(deployment, listed);
        const all = read(statuses, await api.all(`${base}/deployments/${deployed.id}/statuses`)).sort(
          (a, b) => a.created_at - b.created_at,
        );
        const events = all.flatMap((status) => runReport(project, toDeployment(project, deployed, status), at) ?? []);
        return events[0] && { ...events[0], events: events.flatMap((report) => report.events ?? []) };
      },
    }),
  };
  return { project, feeds: [changes, issues, pipelines, deployments] };
}

function pathOf(name: string): string {
  return /^\d+$/.test(name) ? `/repositories/${name}` : `/repos/${name.split("/").map(encodeURIComponent).join("/")}`;
}

/** On github.com and ghe.com the API has a host of its own. An Enterprise Server has it under /api/v3. */
export function apiBase(url: string): string {
  const { hostname, protocol } = new URL(url);
  if (hostname === "github.com" || hostname.endsWith(".ghe.com"))
    return `${protocol}//api.${hostname.replace(/^api\./, "")}`;
  return hostname === "api.github.com" || url.endsWith("/api/v3") ? url : `${url}/api/v3`;
}

export function githubClient(context: SourceContext, { name, url = "" }: ProjectConnection): VendorClient {
  const headers = { authorization: `Bearer ${context.token}`, accept: "application/vnd.github+json" };
  // More than three requests at once would run into GitHub's secondary rate limit.
  const api = new Api({ base: apiBase(url), headers, inFlight: 3, throttleOf }, context);
  const ownedBy = (owner: string): Promise<unknown[]> =>
    api
      .all(`/orgs/${owner}/repos`)
      .catch((error: unknown) => (hasStatus(error, 404) ? api.all(`/users/${owner}/repos`) : Promise.reject(error)));
  return {
    list: async (group) =>
      (await (group === undefined ? api.all("/user/repos") : ownedBy(encodeURIComponent(group)))).map((row) =>
        withFeeds(api, name, row),
      ),
    find: async (project) => withFeeds(api, name, await api.get(pathOf(project))),
  };
}
