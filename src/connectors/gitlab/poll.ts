import { z } from "zod";
import { TYPE } from "../../packs/software/vocabulary.js";
import { formatTime } from "../../util/time.js";
import type { ForgeConnection } from "../connection.js";
import { issueReport, runReport } from "../kit/forge.js";
import { read } from "../kit/payload.js";
import { Api, hasStatus, type Query, type Reach } from "../kit/poll/api.js";
import type { Feed, Listing, Site, VendorClient } from "../kit/poll/feed.js";
import { mergeRequestReport, toChange, toDeployment, toIssue, toPipeline, toPlace } from "./mapping.js";
import { deployment, issue, listedProject, mergeRequest, note, pipeline, stateEvent } from "./payload.js";

/** The project, group and user APIs do not say how long to wait. */
const THROTTLE_MS = 15_000;

const notes = z.array(note);
const stateEvents = z.array(stateEvent);

function siteOf(api: Api, connection: string, row: unknown): Site {
  const project = read(listedProject, row);
  const place = toPlace(connection, project, project.id);
  const base = `/projects/${project.id}`;
  const newest = { order_by: "updated_at", sort: "desc" };
  const updated = (path: string, { since }: Listing, query: Query = {}): AsyncGenerator<unknown[]> =>
    api.lists(`${base}/${path}`, { ...newest, updated_after: formatTime(since), ...query });
  const items = (path: string, type: string): Pick<Feed, "pages" | "tracks"> => ({
    async *pages(listing) {
      yield* updated(path, listing);
      if (listing.isFull)
        yield* api.lists(`${base}/${path}`, { ...newest, state: "opened", updated_before: formatTime(listing.since) });
    },
    tracks: { type, find: (iid) => api.get(`${base}/${path}/${iid}`), canHide: type === TYPE.workItem },
  });

  const changes: Feed = {
    name: "changes",
    ...items("merge_requests", TYPE.change),
    entry(listed) {
      const request = read(mergeRequest, listed);
      const own = `${base}/merge_requests/${request.iid}`;
      return {
        item: toChange(place, request),
        async report(at) {
          const [noted, events] = await Promise.all([
            api.all(`${own}/notes`, { order_by: "created_at", sort: "asc" }),
            // Before 13.2 there is no such list, and the notes have it all.
            api
              .all(`${own}/resource_state_events`)
              .catch((error: unknown) => (hasStatus(error, 404) ? [] : Promise.reject(error))),
          ]);
          return mergeRequestReport(place, request, read(notes, noted), read(stateEvents, events), at);
        },
      };
    },
  };
  const issues: Feed = {
    name: "issues",
    ...items("issues", TYPE.workItem),
    entry(listed) {
      const item = toIssue(connection, place, read(issue, listed));
      return { item, report: (at) => issueReport(item, at) };
    },
  };
  const pipelines: Feed = {
    name: "pipelines",
    pages: (listing) => updated("pipelines", listing, { ref: project.default_branch ?? undefined }),
    entry: (listed) => ({ report: (at) => runReport(place, toPipeline(place, project, read(pipeline, listed)), at) }),
  };
  const deployments: Feed = {
    name: "deployments",
    pages: (listing) => updated("deployments", listing),
    entry: (listed) => ({ report: (at) => runReport(place, toDeployment(place, read(deployment, listed)), at) }),
  };
  // A feature that is switched off answers 403.
  const isOn = (...levels: unknown[]): boolean => !levels.includes("disabled");
  const { repository_access_level: code, builds_access_level: builds } = project;
  const feeds = [
    isOn(code, project.merge_requests_access_level) ? changes : [],
    isOn(project.issues_access_level) ? issues : [],
    isOn(code, builds) && project.default_branch ? pipelines : [],
    isOn(code, builds, project.environments_access_level) ? deployments : [],
  ];
  return { place, feeds: feeds.flat() };
}

export function gitlabDirectory(reach: Reach, { name, url = "" }: ForgeConnection): VendorClient {
  const api = new Api(
    {
      base: `${url.replace(/\/api\/v4$/, "")}/api/v4`,
      headers: { "private-token": reach.token ?? "" },
      inFlight: 6,
      throttleOf: ({ status }) => (status === 429 ? THROTTLE_MS : undefined),
    },
    reach,
  );
  return {
    async list(group) {
      const byId = { order_by: "id", sort: "asc" };
      const rows = await (group === undefined
        ? api.all("/projects", { membership: true, pagination: "keyset", ...byId })
        : api.all(`/groups/${encodeURIComponent(group)}/projects`, {
            include_subgroups: true,
            with_shared: false,
            ...byId,
          }));
      return rows.map((row) => siteOf(api, name, row));
    },
    find: async (project) => siteOf(api, name, await api.get(`/projects/${encodeURIComponent(project)}`)),
  };
}
