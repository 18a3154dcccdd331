import { resolve } from "node:path";
import { z } from "zod";
import { DEFAULT_READER } from "../access/policy.js";
import { type DatabaseOptions, DEFAULT_POOL_SIZE } from "../db/open.js";
import { type Caller, operator } from "../identity/caller.js";
import { CLASSIFICATIONS, DEFAULT_TENANT } from "../protocol/observation.js";
import { nameText, parseShape } from "../protocol/schema.js";

const list = z.string().transform((text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean),
);

function wholeNumber(min: number, max: number): z.ZodType<number, string> {
  const message = `must be a whole number from ${min} to ${max}`;
  return z
    .string()
    .regex(/^\d+$/, message)
    .transform(Number)
    .refine((value) => value >= min && value <= max, message);
}

const variables = z.object({
  SENSUS_DB_PATH: z.string().default("data/sensus.db"),
  SENSUS_DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "must start with postgres://")
    .optional(),
  SENSUS_PG_POOL_MAX: wholeNumber(1, 1000).default(DEFAULT_POOL_SIZE),
  HOST: z.string().default("127.0.0.1"),
  PORT: wholeNumber(0, 65535).default(8787),
  SENSUS_ALLOWED_HOSTS: list.default([]),
  SENSUS_TENANT_ID: nameText.default(DEFAULT_TENANT),
  SENSUS_PRINCIPALS: list.default([...DEFAULT_READER.principals]),
  SENSUS_CLEARANCE: z.enum(CLASSIFICATIONS).default(DEFAULT_READER.clearance),
  SENSUS_API_KEY: z
    .string()
    .trim()
    .regex(/^[ -~]+$/, "must be printable ASCII, as it is sent in a header")
    .optional(),
  // Ignoring it would leave a server open in a way that its operator did not choose.
  SENSUS_IDENTITY: z.undefined("is not supported by this version; use SENSUS_API_KEY").optional(),
  SENSUS_CONFIG: z.string().optional(),
});

export interface Environment {
  database: DatabaseOptions;
  host: string;
  port: number;
  allowedHosts: string[];
  /** Who stdio, the commands and the key act as. */
  caller: Caller;
  apiKey: string | undefined;
  configPath: string | undefined;
}

/** An empty variable counts as unset. A wrong one is an error, never a default. */
export function readEnvironment(env: NodeJS.ProcessEnv): Environment {
  const set = parseShape(
    variables,
    Object.fromEntries(Object.entries(env).filter(([, value]) => value)),
    "INVALID_ARGUMENT",
  );
  const path = set.SENSUS_DB_PATH === ":memory:" ? set.SENSUS_DB_PATH : resolve(set.SENSUS_DB_PATH);
  return {
    database: set.SENSUS_DATABASE_URL ? { url: set.SENSUS_DATABASE_URL, poolSize: set.SENSUS_PG_POOL_MAX } : { path },
    host: set.HOST,
    port: set.PORT,
    allowedHosts: set.SENSUS_ALLOWED_HOSTS,
    caller: operator(set.SENSUS_TENANT_ID, { principals: set.SENSUS_PRINCIPALS, clearance: set.SENSUS_CLEARANCE }),
    apiKey: set.SENSUS_API_KEY,
    configPath: set.SENSUS_CONFIG,
  };
}
