import { z } from "zod";
import { text, time } from "../common/payload.js";

function changeOf<Value extends z.ZodType>(
  value: Value,
): z.ZodType<{ previous?: z.output<Value> | null } | null | undefined> {
  return z.object({ previous: value.nullish() }).nullish();
}

export const user = z.object({
  id: z.int().nullish(),
  username: text,
  name: text.nullish(),
  bot: z.boolean().nullish(),
});

const featureLevel = z.string().nullish();

/** This covers both forms of a project: the one in hooks and the one in the API. */
export const project = z.object({
  id: z.int().nullish(),
  path_with_namespace: text,
  web_url: text.nullish(),
  default_branch: text.nullish(),
  visibility_level: z.int().nullish(),
  visibility: z.string().nullish(),
  archived: z.boolean().nullish(),
  merge_requests_access_level: featureLevel,
  issues_access_level: featureLevel,
  builds_access_level: featureLevel,
  environments_access_level: featureLevel,
  repository_access_level: featureLevel,
  public_jobs: z.boolean().nullish(),
});

export const listedProject = project.extend({ id: z.int(), created_at: time.nullish() });

/** The API lists labels by name, and hooks as objects. */
const labels = z.array(z.union([text, z.object({ title: text }).transform(({ title }) => title)])).nullish();

const numbered = {
  author_id: z.int().nullish(),
  author: user.nullish(),
  closed_by: user.nullish(),
  labels,
  milestone: z.object({ title: text }).nullish(),
  milestone_id: z.int().nullish(),
  iid: z.int(),
  title: text,
  url: text.nullish(),
  web_url: text.nullish(),
  created_at: time,
  updated_at: time,
  closed_at: time.nullish(),
};

export const mergeRequest = z.object({
  ...numbered,
  target_project_id: z.int(),
  source_project_id: z.int().nullish(),
  reviewers: z.array(user).nullish(),
  state: z.enum(["opened", "reopened", "locked", "closed", "merged"]),
  draft: z.boolean().nullish(),
  work_in_progress: z.boolean().nullish(),
  source_branch: text.nullish(),
  target_branch: text.nullish(),
  merged_at: time.nullish(),
  merged_by: user.nullish(),
});

export const issue = z.object({
  ...numbered,
  id: z.int(),
  project_id: z.int(),
  state: z.enum(["opened", "reopened", "closed"]),
  confidential: z.boolean().nullish(),
  moved_to_id: z.int().nullish(),
  assignees: z.array(user).nullish(),
});

const noteFields = {
  id: z.int(),
  created_at: time,
  system: z.boolean().nullish(),
  internal: z.boolean().nullish(),
  confidential: z.boolean().nullish(),
};

/**
 * The body is never stored. It is read only in system notes, to recognise phrases such as "approved this merge
 * request".
 */
export const note = z.object({ ...noteFields, author: user, body: z.string().nullish() });

export const stateEvent = z.object({ state: z.string(), created_at: time, user: user.nullish() });

export const pipeline = z.object({
  id: z.int(),
  status: z.string(),
  ref: text.nullish(),
  source: text.nullish(),
  tag: z.boolean().nullish(),
  sha: text.nullish(),
  duration: z.number().nullish(),
  url: text.nullish(),
  web_url: text.nullish(),
  created_at: time,
  updated_at: time.nullish(),
  finished_at: time.nullish(),
});

export const deployment = z.object({
  id: z.int(),
  status: z.string().nullish(),
  environment: z.object({ name: text }).nullish(),
  sha: text.nullish(),
  created_at: time,
  updated_at: time.nullish(),
  finished_at: time.nullish(),
});

export const environment = z.object({ name: text, state: z.string().nullish(), updated_at: time.nullish() });

export const mergeRequestHook = z.object({
  user: user.nullish(),
  project,
  labels,
  reviewers: z.array(user).nullish(),
  object_attributes: mergeRequest.extend({
    system_action: z.string().nullish(),
    action: z.string().nullish(),
    actioned_at: time.nullish(),
    oldrev: text.nullish(),
    last_commit: z.object({ id: text }).nullish(),
  }),
  changes: z
    .object({
      draft: changeOf(z.boolean()),
      title: changeOf(z.string()),
      reviewers: z
        .object({
          previous: z.array(user.extend({ state: z.string().nullish() })),
          current: z.array(user.extend({ state: z.string().nullish(), re_requested: z.boolean().nullish() })),
        })
        .nullish(),
    })
    .nullish(),
});

export const noteHook = z.object({
  event_type: z.string().nullish(),
  user,
  project,
  merge_request: mergeRequest,
  object_attributes: z.object({ ...noteFields, author_id: z.int() }),
});

export const issueHook = z.object({
  event_type: z.string().nullish(),
  project,
  user: user.nullish(),
  labels,
  object_attributes: issue.extend({ action: z.string().nullish() }),
  assignees: z.array(user).nullish(),
  assignee: user.nullish(),
  changes: z.object({ assignees: z.unknown().optional() }).nullish(),
});

export const pipelineHook = z.object({
  project: listedProject,
  object_attributes: pipeline,
  merge_request: z.object({ iid: z.int() }).nullish(),
  commit: z.object({ title: z.string().nullish() }).nullish(),
});

export const deploymentHook = z.object({
  project: listedProject,
  deployment_id: z.int(),
  status: z.string(),
  status_changed_at: time,
  environment: text,
  short_sha: text.nullish(),
  commit_url: z.string().nullish(),
});

export const projectHook = z.object({
  event_name: z.string(),
  project_id: z.int(),
  path_with_namespace: text,
  old_path_with_namespace: text.nullish(),
  project_visibility: z.string().nullish(),
  updated_at: time,
});

export type GitLabUser = z.output<typeof user>;
export type GitLabProject = z.output<typeof project>;
export type GitLabMergeRequest = z.output<typeof mergeRequest>;
export type GitLabIssue = z.output<typeof issue>;
export type GitLabNote = z.output<typeof note>;
export type GitLabStateEvent = z.output<typeof stateEvent>;
export type GitLabPipeline = z.output<typeof pipeline>;
export type GitLabDeployment = z.output<typeof deployment>;
export type GitLabMergeRequestHook = z.output<typeof mergeRequestHook>;
export type GitLabNoteHook = z.output<typeof noteHook>;
