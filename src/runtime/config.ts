import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import type { Declared } from "../commands/apply.js";
import { connectionSchema } from "../connectors/connection.js";
import type { Connection } from "../connectors/connector.js";
import { settingsSchema } from "../measures/definitions.js";
import { idText, parse } from "../protocol/schema.js";
import { calendarSchema } from "../protocol/settings.js";
import { parseYamlDocuments } from "../protocol/yaml.js";
import { ruleSchema } from "../signals/rule.js";
import { hasNoRepeats } from "../util/collections.js";
import { messageOf } from "../util/errors.js";
import { decodeLines } from "../util/json.js";
import type { Micros } from "../util/time.js";
import { type NotifyEntry, notifySchema } from "../wake/config.js";
import { withHolidayFiles } from "./holidays.js";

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
  settings: settingsSchema
    .extend({ calendar: calendarSchema.extend({ holiday_files: z.array(idText).optional() }).optional() })
    .nullish(),
});

export interface Config extends Declared {
  notify: NotifyEntry[];
  connections: Connection[];
  /** The calendar in `settings` lacks the dates in these files until `declaredIn` has read them. */
  holidayFiles?: string[];
  /** The file says nothing at all, as after a failed write. */
  isEmpty?: boolean;
}

export function parseConfig(text: string, directory = "."): Config {
  const [document, another] = parseYamlDocuments(text);
  if (another) throw new Error("It must be one YAML document. Remove the --- between its parts.");
  const { connections, notify, rules, settings } = parse(configSchema, document?.value ?? {});
  const holidayFiles = settings?.calendar?.holiday_files?.map((path) => resolve(directory, path));
  delete settings?.calendar?.holiday_files;
  return {
    connections: Object.entries(connections ?? {}).map(([name, connection]) => ({ name, ...connection })),
    notify: notify ?? [],
    rules: rules ?? [],
    settings: settings ?? undefined,
    ...(text.trim() === "" && { isEmpty: true }),
    ...(holidayFiles && { holidayFiles }),
  };
}

/** A file that is named must exist; the default one need not. */
export function readConfig(named: string | undefined): Config {
  const path = named ?? DEFAULT_PATH;
  try {
    return parseConfig(named || existsSync(path) ? decodeLines(readFileSync(path)) : "", configDirectory(named));
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Where the paths in the config file start from. */
export function configDirectory(named: string | undefined): string {
  return dirname(resolve(named ?? DEFAULT_PATH));
}

/** Gives the rules and settings as they are stored, with the dates of the holiday files in the calendar. */
export async function declaredIn({ rules, settings, holidayFiles }: Config, now: Micros): Promise<Declared> {
  if (!settings?.calendar || !holidayFiles?.length) return { rules, settings };
  return { rules, settings: { ...settings, calendar: await withHolidayFiles(settings.calendar, holidayFiles, now) } };
}
