import { httpUrl, spanText, variableName } from "../../protocol/schema.js";

/** The fields of a schema whose connector polls. */
export const pollSettings = {
  url: httpUrl
    .refine((url) => !/^[^/]*\/\/[^/]*@|[?#]/.test(url), "must hold no user, password or query")
    .transform((url) => url.replace(/\/+$/, ""))
    .optional(),
  /** Only `sensus connect` and `sensus doctor` read this variable, so the server need not hold the token. */
  token_env: variableName.optional(),
  every: spanText.optional(),
};

/** The fields of a schema whose connector takes hooks. */
export const hookSettings = { webhook_secret_env: variableName.optional() };

/** Quotes a user's text for a template. JSON is YAML, so the text stays one value. */
export function yamlString(text: string): string {
  return JSON.stringify(text);
}
