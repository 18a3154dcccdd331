import { z } from "zod";
import { isObject } from "../../util/json.js";
import { ALL_TIME } from "../../util/time.js";
import { exactTime, list, text } from "../common/payload.js";

const id = z.union([z.string(), z.int().transform(String)]);
const epochMillis = z
  .int()
  .min(0)
  .max(ALL_TIME.to / 1000)
  .transform((ms) => ms * 1000);

export const project = z.object({ id, key: text, name: text.nullish(), archived: z.boolean().nullish() });

/** Cloud identifies an account by `accountId`, and Data Center by `key`. Only Data Center has a login, as `name`. */
const user = z
  .object({
    accountId: text.nullish(),
    key: text.nullish(),
    name: text.nullish(),
    displayName: text.nullish(),
    accountType: z.string().nullish(),
  })
  .nullish();

export const status = z.object({ id, name: text, statusCategory: z.object({ key: z.string() }).nullish() });

/**
 * Jira names a field `toString`, which every object also inherits, so we read it only as an own property and rename it.
 */
const changeItem = z.preprocess(
  (item) =>
    isObject(item)
      ? { ...item, toLabel: Object.hasOwn(item, "toString") ? item.toString : null, fromLabel: item.fromString }
      : item,
  z.object({
    field: z.string(),
    fieldId: z.string().nullish(),
    from: id.nullish(),
    to: id.nullish(),
    fromLabel: text.nullish(),
    toLabel: text.nullish(),
  }),
);

const change = z.object({ id, items: z.array(changeItem).default([]) });

export const history = change.extend({
  author: user,
  created: z.union([exactTime, epochMillis], "is not a time that Sensus can read"),
});

export const issue = z.object({
  id,
  key: text,
  self: text.nullish(),
  fields: z.object({
    summary: text,
    project,
    status,
    issuetype: z.object({ name: text, hierarchyLevel: z.number().nullish() }).nullish(),
    priority: z.object({ name: text }).nullish(),
    assignee: user,
    reporter: user,
    labels: z.array(text).nullish(),
    fixVersions: z.array(z.object({ name: text })).nullish(),
    resolutiondate: exactTime.nullish(),
    /**
     * If this is absent, the security level is unknown. Null means that there is none, and any other value restricts
     * the issue.
     */
    security: z.unknown().optional(),
    created: exactTime.optional(),
    updated: exactTime.optional(),
  }),
  changelog: z.object({ total: z.int().nullish(), histories: z.array(history) }).nullish(),
});

export const FIELDS = Object.keys(issue.shape.fields.shape).join(",");

export const issueHook = z.object({
  webhookEvent: z.string(),
  timestamp: epochMillis,
  user,
  issue,
  changelog: change.partial({ id: true }).nullish(),
});

export const tokenPage = z.object({ issues: list, isLast: z.boolean().nullish(), nextPageToken: z.string().nullish() });

/** A search returns its rows as `issues`, and every other listing returns them as `values`. */
export const offsetPage = z.object({
  issues: list.optional(),
  values: list.optional(),
  total: z.int().nullish(),
  isLast: z.boolean().nullish(),
});

export type JiraProject = z.output<typeof project>;
export type JiraStatus = z.output<typeof status>;
export type JiraIssue = z.output<typeof issue>;
export type JiraHistory = z.output<typeof history>;
export type JiraUser = z.output<typeof user>;
