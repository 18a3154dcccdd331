import { z } from "zod";
import { nameText } from "../../protocol/schema.js";
import type { ConnectionFrom } from "../connector.js";
import { projectSettings } from "../kit/settings.js";

export const jiraSchema = z
  .strictObject({ type: z.literal("jira"), ...projectSettings, email: nameText.optional() })
  .refine(({ url, token_env, email }) => email || !token_env || !/\.atlassian\.(net|com)(\/|$)/.test(url ?? ""), {
    path: ["email"],
    error: "is required for Jira Cloud: it names the account that the token belongs to",
  });

export type JiraConnection = ConnectionFrom<typeof jiraSchema>;
