import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import type { Declared } from "../commands/apply.js";
import { connectionSchema } from "../connectors/connection.js";
import type { Connection } from "../connectors/connector.js";
import { settingsSchema } from "../measures/definitions.js";
import { parse } from "../protocol/schema.js";
import { ruleSchema } from "../signals/rule.js";
import { hasNoRepeats } from "../util/collections.js";
import { messageOf } from "../util/errors.js";
import { decodeLines } from "../util/json.js";
import { type NotifyEntry, notifySchema } from "../wake/config.js";

export const DEFAULT_PATH = "sensus.yaml";

const connectionName = z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/);

function uniqueBy<ApiKey extends string>(key: ApiKey): (items: Record<ApiKey, string>[]) => boolean {
  return (items) => hasNoRepeats(items.map((item) => item[key]));
}

const configSchema = z.strictObject({
  connections: z
    .record(connectionName, connectionSchema, {
      error: (issue) =>
        issue.code === "invalid_key"
          ? "is part of a URL, so name it with letters, digits, dots and hyphens"
          : undefined,
    })
    .nullish(),
  notify: z.array(notifySchema).refine(uniqueBy("name"), "must give each entry a name of its own").nullish(),
  rules: z.array(ruleSchema).refine(uniqueBy("rule_id"), "must give each rule a rule_id of its own").nullish(),
  settings: settingsSchema.nullish(),
});

export interface Config extends Declared {
  notify: NotifyEntry[];
  connections: Connection[];
}

export function parseConfig(text: string): Config {
  const { connections, notify, rules, settings } = parse(configSchema, parseYaml(text, { merge: true }) ?? {});
  return {
    connections: Object.entries(connections ?? {}).map(([name, connection]) => ({ name, ...connection })),
    notify: notify ?? [],
    rules: rules ?? [],
    settings: settings ?? undefined,
  };
}

/** A file that is named must exist; the default one need not. */
export function readConfig(named: string | undefined): Config {
  const path = named ?? DEFAULT_PATH;
  try {
    return parseConfig(named || existsSync(path) ? decodeLines(readFileSync(path)) : "");
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Where the paths in the config file start from. */
export function configDirectory(named: string | undefined): string {
  return dirname(resolve(named ?? DEFAULT_PATH));
}
