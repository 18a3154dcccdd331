import { z } from "zod";
import { DEFAULT_READER } from "../access/policy.js";
import { nameText } from "../protocol/schema.js";

const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the secret itself");
const names = z.array(z.union([nameText, z.int().transform(String)], "must be a name or a number"));

export const connectionSchema = z.strictObject({
  type: z.enum(["gitlab"]),
  url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).optional(),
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
