import { existsSync, writeFileSync } from "node:fs";
import { DEFAULT_PATH, parseConfig } from "../runtime/config.js";

export interface InitOptions {
  gitlab?: string;
  github?: string;
  jira?: string;
  jiraEmail?: string;
  backstage?: string;
  catalog?: string;
}

/** JSON is YAML, so a user's text stays one value. */
const text = JSON.stringify;

function commentedOut(lines: string[]): string[] {
  return lines.map((line) => `# ${line}`);
}

function forge(type: "gitlab" | "github", url: string, token: string): string[] {
  const prefix = type.toUpperCase();
  return [
    `${type}:`,
    `  type: ${type}`,
    `  url: ${text(url)}`,
    `  token_env: ${prefix}_TOKEN   # ${token}`,
    `  # webhook_secret_env: ${prefix}_HOOK_SECRET   # lets sensus serve take hooks at /hooks/${type}`,
    "  # groups: [acme]   # or projects: [acme/payments-api]; default: all that the token is a member of",
    "  # backfill: 90d",
    "  # readers: [role:agent]   # who may read private projects",
    "  # bots: [ci-helper]   # accounts whose comments are no review",
    "  # owners:   # teams, if there is no catalog",
    "  #   acme/payments-*: payments",
  ];
}

function connections({ gitlab, github, jira, jiraEmail, backstage, catalog }: InitOptions): string[] {
  const blocks: [given: string | undefined, lines: string[]][] = [
    [gitlab, forge("gitlab", gitlab ?? "https://gitlab.com", "a token with the read_api scope")],
    [
      github,
      forge("github", github ?? "https://github.com", "read access to pull requests, issues, actions and deployments"),
    ],
    [
      jira,
      [
        "jira:",
        "  type: jira",
        `  url: ${text(jira ?? "https://acme.atlassian.net")}`,
        "  token_env: JIRA_TOKEN",
        `  ${jiraEmail ? "" : "# "}email: ${text(jiraEmail ?? "sensus@example.com")}   # the token's account on Jira Cloud; none on Data Center`,
        "  # webhook_secret_env: JIRA_HOOK_SECRET",
        "  # projects: [ENG]",
      ],
    ],
    [
      backstage,
      [
        "backstage:",
        "  type: backstage",
        `  url: ${text(backstage ?? "https://backstage.example.com")}`,
        "  token_env: BACKSTAGE_TOKEN",
      ],
    ],
    [
      catalog,
      [
        "catalog:",
        "  type: backstage",
        `  files: [${text(catalog ?? "catalog/**/*.yaml")}]   # Backstage descriptors: files, folders or globs`,
      ],
    ],
  ];
  return blocks.flatMap(([given, lines]) => [...(given ? lines : commentedOut(lines)).map((line) => `  ${line}`), ""]);
}

function template(options: InitOptions): string {
  const year = new Date().getFullYear();
  return `# Secrets stay in the environment: this file only names the variables.

# A connection's name starts the ids of its facts, so keep it once facts are stored.
connections:
${connections(options).join("\n")}
# After changing settings or rules, run: sensus apply
settings:
  # Review waits count working time only.
  calendar:
    time_zone: ${text(Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC")}
    days: [mon, tue, wed, thu, fri]
    hours: "00:00-24:00"   # such as "09:00-17:00", if all work in one time zone
    holidays: []   # past ones too, such as ["${year - 1}-12-25", "${year}-01-01"]: a holiday looks like a slowdown

# The built-in rules need no entry.
rules: []
`;
}

export function init(file: string | undefined, options: InitOptions): void {
  const path = file ?? (process.env.SENSUS_CONFIG || DEFAULT_PATH);
  if (existsSync(path)) throw new Error(`${path} is there already. Edit it, or name another file.`);
  const yaml = template(options);
  const tokens = parseConfig(yaml).connections.flatMap(({ token_env }) => token_env ?? []);
  writeFileSync(path, yaml, { flag: "wx" });
  const steps = [
    `Edit ${path}: ${Object.keys(options).length > 0 ? "check the calendar" : "uncomment a connection, and check the calendar"}`,
    ...(path === DEFAULT_PATH || !file ? [] : [`export SENSUS_CONFIG=${text(path)}`]),
    ...tokens.map((token) => `export ${token}=<the token>`),
    "sensus apply",
    "sensus connect --once",
    "sensus observe",
  ];
  process.stdout.write(`Wrote ${path}. Next:\n${steps.map((step) => `  ${step}\n`).join("")}`);
}
