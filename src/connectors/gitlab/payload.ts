import { z } from "zod";
import { quote } from "../../protocol/errors.js";
import { type Micros, parseTime } from "../../protocol/time.js";

/** Hooks mix `2021-04-28 21:50:00 +0200` and `… UTC` with RFC 3339, even in one body. */
export function parseGitLabTime(text: string): Micros | undefined {
  return parseTime(text.replace(/ UTC$/, "Z").replace(/ ?([+-]\d\d):?(\d\d)$/, "$1:$2"));
}

const time = z.string().transform((text, context) => {
  const instant = parseGitLabTime(text);
  if (instant === undefined) context.addIssue(`is not a time that Sensus can read: ${quote(text)}`);
  return instant ?? z.NEVER;
});

function changeOf<Value extends z.ZodType>(
  value: Value,
): z.ZodType<{ previous?: z.output<Value> | null } | null | undefined> {
  return z.object({ previous: value.nullish() }).nullish();
}

// These schemas name the only fields that are read. Descriptions, comments and e-mail addresses go no further.

const user = z.object({
  id: z.int().nullish(),
  username: z.string(),
  name: z.string().nullish(),
  bot: z.boolean().nullish(),
});

const project = z.object({
  id: z.int().nullish(),
  path_with_namespace: z.string(),
  web_url: z.string().nullish(),
  visibility_level: z.int().nullish(),
});

const mergeRequest = z.object({
  iid: z.int(),
  target_project_id: z.int(),
  author_id: z.int().nullish(),
  title: z.string(),
  state: z.enum(["opened", "reopened", "locked", "closed", "merged"]),
  draft: z.boolean().nullish(),
  work_in_progress: z.boolean().nullish(),
  url: z.string().nullish(),
  source_branch: z.string().nullish(),
  target_branch: z.string().nullish(),
  created_at: time,
  updated_at: time,
});

export const mergeRequestHook = z.object({
  user: user.nullish(),
  project,
  object_attributes: mergeRequest.extend({
    action: z.string().nullish(),
    actioned_at: time.nullish(),
    merged_at: time.nullish(),
  }),
  changes: z.object({ draft: changeOf(z.boolean()), title: changeOf(z.string()) }).nullish(),
});

export const noteHook = z.object({
  event_type: z.string().nullish(),
  user,
  project,
  merge_request: mergeRequest,
  object_attributes: z.object({
    id: z.int(),
    author_id: z.int(),
    created_at: time,
    system: z.boolean().nullish(),
    internal: z.boolean().nullish(),
    confidential: z.boolean().nullish(),
  }),
});

export type User = z.output<typeof user>;
export type Project = z.output<typeof project>;
export type MergeRequest = z.output<typeof mergeRequest>;
export type MergeRequestHook = z.output<typeof mergeRequestHook>;
export type NoteHook = z.output<typeof noteHook>;
