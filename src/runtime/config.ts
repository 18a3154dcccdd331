import { existsSync, readFileSync } from "node:fs";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { type Connection, connectionSchema } from "../connectors/connection.js";
import { messageOf } from "../protocol/errors.js";
import { decodeText } from "../protocol/json.js";
import { parse } from "../protocol/schema.js";

const DEFAULT_PATH = "sensus.yaml";

const connectionName = z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/);

const configSchema = z.strictObject({
  connections: z
    .record(connectionName, connectionSchema, {
      error: (issue) =>
        issue.code === "invalid_key"
          ? "is part of a URL, so name it with letters, digits, dots and hyphens"
          : undefined,
    })
    .nullish(),
});

export interface Config {
  connections: Connection[];
}

/** A file that is named must exist; the default one need not. */
export function readConfig(named: string | undefined): Config {
  const path = named ?? DEFAULT_PATH;
  if (!named && !existsSync(path)) return { connections: [] };
  try {
    const { connections } = parse(configSchema, parseYaml(decodeText(readFileSync(path)), { merge: true }) ?? {});
    return { connections: Object.entries(connections ?? {}).map(([name, connection]) => ({ name, ...connection })) };
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`, { cause: error });
  }
}
