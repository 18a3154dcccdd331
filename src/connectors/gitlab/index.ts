import { z } from "zod";
import { pathAlias } from "../kit/aliases.js";
import { defineProjectConnector } from "../kit/define.js";
import { forgeSettings, forgeTemplate, type ProjectConnection } from "../kit/settings.js";
import { gitlabHooks } from "./hook.js";
import { gitlabClient } from "./poll.js";

export const gitlab = defineProjectConnector<ProjectConnection>({
  type: "gitlab",
  schema: z.strictObject({ type: z.literal("gitlab"), ...forgeSettings }),
  init: {
    flags: { "--gitlab <url>": "with a connection to this GitLab" },
    templates: (given) => [
      forgeTemplate("gitlab", given.gitlab, "https://gitlab.com", "a token with the read_api scope"),
    ],
  },
  hooks: gitlabHooks,
  client: gitlabClient,
  hasFeatureLevels: true,
  aliasOf: (path) => pathAlias("gitlab", path),
});
