import type { JiraConnection } from "../connection.js";
import { type HookReceiver, signedIn } from "../kit/hook.js";
import { read, textIn } from "../kit/payload.js";
import { issueReport } from "./mapping.js";
import { issueHook } from "./payload.js";

export const jiraHooks: HookReceiver = {
  faultIn: signedIn("X-Hub-Signature"),

  toReport(payload, connection) {
    // A comment's hook has a cut-down issue, which does not show its security level.
    if (!/^jira:issue_(created|updated|deleted)$/.test(textIn(payload, "webhookEvent"))) return undefined;
    const { webhookEvent, timestamp, issue, changelog } = read(issueHook, payload);
    const isNew = webhookEvent === "jira:issue_created";
    const histories =
      changelog?.id && !isNew
        ? [{ id: changelog.id, items: changelog.items, created: issue.fields.updated ?? timestamp }]
        : [];
    const report = issueReport(
      connection as JiraConnection,
      issue,
      { histories, statuses: new Map(), isWhole: isNew },
      timestamp,
    );
    return webhookEvent === "jira:issue_deleted" && report.item
      ? { ...report, item: { ...report.item, ended: "deleted" } }
      : report;
  },
};
