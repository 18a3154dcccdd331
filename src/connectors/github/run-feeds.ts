import { z } from "zod";
import { RUN_EVENT } from "../../packs/software/vocabulary.js";
import type { Api } from "../common/api.js";
import { ifShown } from "../common/api.js";
import { read } from "../common/payload.js";
import type { Feed } from "../kit/poll/feed.js";
import type { Project } from "../kit/report.js";
import { runReport } from "../kit/runs.js";
import { newest } from "./listing.js";
import type { GitHubRepository } from "./payload.js";
import { deployment, deploymentStatus, environmentList, workflowList, workflowRun } from "./payload.js";
import { toDeployment, toPipeline, workflowFile } from "./runs.js";

const statuses = z.array(deploymentStatus);

/** Reads a list once, when it is first needed. It is undefined if the token or the plan does not allow it. */
function lazyList<Row>(api: Api, path: string, rowsIn: z.ZodType<Row[] | undefined>): () => Promise<Row[] | undefined> {
  async function fetchAll(): Promise<Row[] | undefined> {
    const all: Row[] = [];
    for await (const { body } of api.pages(path, { per_page: 100 })) {
      const rows = read(rowsIn, body);
      if (!rows) return undefined;
      all.push(...rows);
    }
    return all;
  }
  let fetched: Promise<Row[] | undefined> | undefined;
  return () => (fetched ??= ifShown(fetchAll()));
}

export function pipelineFeed(api: Api, base: string, project: Project, repository: GitHubRepository): Feed {
  const workflows = lazyList(api, `${base}/actions/workflows`, workflowList);
  const query = { exclude_pull_requests: true };
  return {
    name: "pipelines",
    pages: (listing) => newest(api, `${base}/actions/runs`, query, listing, "created_at"),
    entry: (listed) => ({
      async report(at) {
        const last = read(workflowRun, listed);
        const name = (await workflows())?.find(({ id }) => id === last.workflow_id)?.name;
        // A listing shows only a run's last attempt.
        const attempts = [];
        for (let attempt = 1; attempt < (last.run_attempt ?? 1); attempt++) {
          const earlier = await ifShown(api.get(`${base}/actions/runs/${last.id}/attempts/${attempt}`));
          if (earlier) attempts.push(read(workflowRun, earlier));
        }
        const runs = [...attempts, last].map((run) => toPipeline(project, repository, run, name));
        return runReport(project, runs, at);
      },
    }),
    checks: {
      type: RUN_EVENT.pipeline,
      async isRemoved({ check }) {
        const existing = (await workflows())?.filter(({ state }) => state !== "deleted");
        const isSame = ({ name, path }: { name: string; path?: string | null | undefined }): boolean =>
          check.workflow_file ? workflowFile(path) === check.workflow_file : name === check.workflow;
        return existing !== undefined && !existing.some(isSame);
      },
      async findRepeat({ runId, at }) {
        const run = await ifShown(api.get(`${base}/actions/runs/${runId}`));
        const { data } = workflowRun.safeParse(run);
        return data && data.updated_at > at ? run : undefined;
      },
    },
  };
}

export function deploymentFeed(api: Api, base: string, project: Project): Feed {
  const environments = lazyList(api, `${base}/environments`, environmentList);
  return {
    name: "deployments",
    pages: (listing) => newest(api, `${base}/deployments`, {}, listing, "created_at"),
    entry: (listed) => ({
      async report(at) {
        const deployed = read(deployment, listed);
        const all = read(statuses, await api.all(`${base}/deployments/${deployed.id}/statuses`));
        const attempts = all.map((status) => toDeployment(project, deployed, status));
        return runReport(
          project,
          attempts.sort((a, b) => a.finishedAt - b.finishedAt),
          at,
        );
      },
    }),
    checks: {
      type: RUN_EVENT.deployment,
      // GitHub does not tell the names of environments apart by case.
      isRemoved: async ({ check }) =>
        (await environments())?.every(({ name }) => name.toLowerCase() !== check.environment?.toLowerCase()) ?? false,
    },
  };
}
