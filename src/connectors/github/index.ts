import { z } from "zod";
import { pathAlias } from "../kit/aliases.js";
import { defineProjectConnector } from "../kit/define.js";
import { forgeSettings, forgeTemplate, type ProjectConnection } from "../kit/settings.js";
import { githubHooks } from "./hook.js";
import { githubClient } from "./poll.js";

export const github = defineProjectConnector<ProjectConnection>({
  type: "github",
  schema: z.strictObject({ type: z.literal("github"), ...forgeSettings }),
  init: {
    flags: { "--github <url>": "with a connection to this GitHub" },
    templates: (given) => [
      forgeTemplate(
        "github",
        given.github,
        "https://github.com",
        "read access to pull requests, issues, actions and deployments",
      ),
    ],
  },
  hooks: githubHooks,
  client: githubClient,
  aliasOf: (path) => pathAlias("github", path),
});
