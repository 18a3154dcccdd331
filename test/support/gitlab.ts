import { fileURLToPath } from "node:url";

/** Other projects' fixtures, which are read where they lie and never copied here. */
export const RECORDED_PAYLOADS = fileURLToPath(new URL("../../../shared/payloads", import.meta.url));

export const AUTHOR = { id: 7, name: "Author", username: "author", email: "author@example.com" };
export const REVIEWER = { id: 8, name: "Reviewer", username: "reviewer", email: "reviewer@example.com" };

export const hookTime = (clock: string) => `2026-05-04 ${clock}:00 UTC`;

function project(fields: object) {
  return {
    id: 42,
    path_with_namespace: "acme/payments-api",
    web_url: "https://gitlab.example.com/acme/payments-api",
    visibility_level: 0,
    ...fields,
  };
}

function mergeRequest(clock: string, fields: object) {
  return {
    iid: 3812,
    target_project_id: 42,
    author_id: AUTHOR.id,
    title: "Retry failed payments",
    description: "a private description",
    state: "opened",
    draft: false,
    url: "https://gitlab.example.com/acme/payments-api/-/merge_requests/3812",
    source_branch: "retry",
    target_branch: "main",
    created_at: hookTime("09:00"),
    updated_at: hookTime(clock),
    ...fields,
  };
}

export function mergeRequestHook(
  action: string,
  clock: string,
  { user = AUTHOR, changes = {}, project: inProject = {}, ...fields }: any = {},
) {
  return {
    object_kind: "merge_request",
    user,
    project: project(inProject),
    object_attributes: mergeRequest(clock, { action, ...fields }),
    changes,
  };
}

export function noteHook(id: number, clock: string, user: any, fields: object = {}) {
  const note = {
    id,
    author_id: user.id,
    note: "a private comment",
    noteable_type: "MergeRequest",
    system: false,
    created_at: hookTime(clock),
  };
  return {
    object_kind: "note",
    event_type: "note",
    user,
    project: project({}),
    merge_request: mergeRequest(clock, {}),
    object_attributes: { ...note, ...fields },
  };
}

export const CONFIG = `connections:
  acme:
    type: gitlab
    url: https://gitlab.example.com
    webhook_secret_env: HOOK_SECRET
`;
