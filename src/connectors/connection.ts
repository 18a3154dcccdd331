import { z } from "zod";
import { DEFAULT_READER } from "../access/policy.js";
import { httpUrl, nameText, variableName } from "../protocol/schema.js";

const names = z.array(z.union([nameText, z.int().transform(String)], "must be a name or a number"));

export const connectionSchema = z.strictObject({
  type: z.enum(["gitlab"]),
  url: httpUrl.optional(),
  /** Never read by the server. */
  token_env: variableName.optional(),
  webhook_secret_env: variableName.optional(),
  projects: names.optional(),
  groups: names.optional(),
  /** Who may read what the source keeps private. */
  readers: z.array(nameText).default([...DEFAULT_READER.principals]),
  bots: names.default([]),
});

/** The name is the source instance of its facts, and the last part of its hook's URL. */
export type Connection = z.output<typeof connectionSchema> & { name: string };
