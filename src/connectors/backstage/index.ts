import { yamlString } from "../common/settings.js";
import type { Connector } from "../connector.js";
import { checkCatalog, pollCatalog } from "./poll.js";
import type { BackstageConnection } from "./settings.js";
import { backstageSchema } from "./settings.js";

export const backstage: Connector<BackstageConnection> = {
  type: "backstage",
  schema: backstageSchema,
  init: {
    flags: {
      "--backstage <url>": "with a connection to this Backstage",
      "--catalog <path>": "with Backstage descriptors from this file, folder or glob",
    },
    templates: ({ backstage: url, catalog }) => [
      {
        isChosen: Boolean(url),
        lines: [
          "backstage:",
          "  type: backstage",
          `  url: ${yamlString(url ?? "https://backstage.example.com")}`,
          "  token_env: BACKSTAGE_TOKEN",
        ],
      },
      {
        isChosen: Boolean(catalog),
        lines: [
          "catalog:",
          "  type: backstage",
          `  files: [${yamlString(catalog ?? "catalog/**/*.yaml")}]   # Backstage descriptors: files, folders or globs`,
        ],
      },
    ],
  },
  poll: { needsToken: false, read: pollCatalog, check: checkCatalog },
};
