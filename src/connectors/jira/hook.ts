import { read, textIn } from "../common/payload.js";
import { signedIn } from "../common/signatures.js";
import type { ProjectHooks } from "../kit/define.js";
import { issueReport } from "./mapping.js";
import { issueHook } from "./payload.js";
import type { JiraConnection } from "./settings.js";

export const jiraHooks: ProjectHooks<JiraConnection> = {
  faultIn: signedIn("X-Hub-Signature"),

  toReport(payload, connection) {
    // We ignore other events, such as comments. Their copy of the issue lacks its security level, so we could not tell
    // who may read it.
    if (!/^jira:issue_(created|updated|deleted)$/.test(textIn(payload, "webhookEvent"))) return undefined;
    const { webhookEvent, timestamp, issue, changelog, user } = read(issueHook, payload);
    const isNew = webhookEvent === "jira:issue_created";
    const histories =
      changelog?.id && !isNew
        ? [{ id: changelog.id, items: changelog.items, author: user, created: issue.fields.updated ?? timestamp }]
        : [];
    const report = issueReport(connection, issue, { histories, statuses: new Map(), isWhole: isNew }, timestamp);
    return webhookEvent === "jira:issue_deleted" && report.item
      ? { ...report, item: { ...report.item, ended: "deleted" } }
      : report;
  },
};
