import { z } from "zod";
import { text, time } from "../common/payload.js";

/** GitHub gives null for an account that was deleted. */
const user = z.object({ id: z.int(), login: text, type: z.string().nullish() }).nullish();

export const repository = z.object({
  id: z.int(),
  full_name: text,
  html_url: text.nullish(),
  private: z.boolean().nullish(),
  visibility: z.string().nullish(),
  archived: z.boolean().nullish(),
  default_branch: text.nullish(),
});

const numbered = {
  number: z.int(),
  title: text,
  html_url: text.nullish(),
  state: z.enum(["open", "closed"]),
  user,
  created_at: time,
  updated_at: time,
  closed_at: time.nullish(),
};

const branch = z.object({ ref: text }).nullish();

export const pull = z.object({
  ...numbered,
  draft: z.boolean().nullish(),
  merged_at: time.nullish(),
  merged: z.boolean().nullish(),
  head: branch,
  base: branch,
});

export const issue = z.object({
  ...numbered,
  state_reason: text.nullish(),
  assignee: user,
  pull_request: z.object({}).nullish(),
  repository_url: z.string().nullish(),
});

/** A review that has not been submitted yet has no `submitted_at`. */
export const review = z.object({ id: z.int(), user, submitted_at: time.nullish() });

export const comment = z.object({ id: z.int(), user, created_at: time });

export const timelineEvent = z.object({ actor: user, created_at: time });

export const workflowRun = z.object({
  id: z.int(),
  run_attempt: z.int().nullish(),
  name: text.nullish(),
  event: z.string().nullish(),
  head_branch: text.nullish(),
  conclusion: z.string().nullish(),
  html_url: text.nullish(),
  created_at: time,
  updated_at: time,
});

export const deployment = z.object({ id: z.int(), environment: text.nullish(), created_at: time, updated_at: time });

export const deploymentStatus = z.object({ state: z.string(), created_at: time });

const hook = { action: z.string().nullish(), repository, sender: user };

export const pullHook = z.object({ ...hook, pull_request: pull, review: review.optional() });
export const commentHook = z.object({ ...hook, issue, comment });
export const runHook = z.object({ ...hook, workflow_run: workflowRun });
export const deploymentHook = z.object({ ...hook, deployment, deployment_status: deploymentStatus });
export const repositoryHook = z.object({ ...hook, repository: repository.extend({ updated_at: time }) });

export const issueHook = z.object({
  ...hook,
  issue,
  changes: z
    .object({ new_repository: repository.optional(), new_issue: z.object({ number: z.int() }).optional() })
    .nullish(),
});

export type GitHubUser = z.output<typeof user>;
export type GitHubRepository = z.output<typeof repository>;
export type GitHubPull = z.output<typeof pull>;
export type GitHubIssue = z.output<typeof issue>;
export type GitHubReview = z.output<typeof review>;
export type GitHubComment = z.output<typeof comment>;
export type GitHubWorkflowRun = z.output<typeof workflowRun>;
export type GitHubDeployment = z.output<typeof deployment>;
export type GitHubDeploymentStatus = z.output<typeof deploymentStatus>;
export type GitHubPullHook = z.output<typeof pullHook>;
