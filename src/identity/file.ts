import { readFileSync } from "node:fs";
import { z } from "zod";
import { CLASSIFICATIONS, readerSchema } from "../protocol/observation.js";
import { headerSecret, httpUrl, isLoopback, nameText, parse, tenantName } from "../protocol/schema.js";
import { messageOf } from "../util/errors.js";
import { decodeText } from "../util/json.js";
import { ROLES } from "./caller.js";

/**
 * Only asymmetric algorithms are allowed, because with a symmetric one whoever can check a token can also forge one.
 */
const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
] as const;

const clearance = z.enum(CLASSIFICATIONS);

function oneOrMany<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((given) => (given === undefined ? given : [given].flat()), z.array(item));
}

const oidcSchema = z
  .strictObject({
    issuer: httpUrl,
    audience: oneOrMany(nameText).refine((all) => all.length > 0, "must not be empty"),
    jwks_uri: httpUrl.optional(),
    algorithms: z
      .array(z.enum(ALGORITHMS))
      .min(1)
      .default([...ALGORITHMS]),
    clock_tolerance_seconds: z.number().min(0).max(600).default(30),
  })
  .refine(
    ({ issuer, jwks_uri }) => jwks_uri || !/^http:/i.test(issuer) || isLoopback(URL.parse(issuer)?.hostname ?? ""),
    {
      path: ["issuer"],
      error: "must be https, since the signing keys are found through it. On a network that you trust, give jwks_uri",
    },
  );

const mappingSchema = z.strictObject({
  subject_claim: nameText.default("sub"),
  subject_prefix: z.string().default("user:"),
  groups_claim: nameText.default("groups"),
  principals: z
    .array(
      z.strictObject({
        claim: nameText,
        prefix: z.string().default(""),
        map: z.record(z.string(), oneOrMany(nameText)).optional(),
      }),
    )
    .default([]),
  clearance: z
    .strictObject({
      claim: nameText.optional(),
      from_groups: z.record(z.string(), clearance).optional(),
      default: clearance.default("internal"),
      ceiling: clearance.default("restricted"),
    })
    .prefault({}),
  roles: z
    .strictObject({
      from_groups: z.record(z.string(), oneOrMany(z.enum(ROLES))).optional(),
      default: oneOrMany(z.enum(ROLES)).default([]),
    })
    .prefault({}),
  tenant: z.strictObject({ claim: nameText, allowed: z.array(tenantName).optional() }).optional(),
});

const identitySchema = z.strictObject({
  oidc: oidcSchema.optional(),
  api_key: headerSecret.optional(),
  api_key_identity: readerSchema.optional(),
  // An anonymous caller defaults to no principals and the lowest clearance, which is less than a key gets.
  anonymous: z
    .strictObject({ principals: z.array(nameText).default([]), clearance: clearance.default("public") })
    .optional(),
  mapping: mappingSchema.prefault({}),
});

export type Identity = z.output<typeof identitySchema>;
export type Oidc = z.output<typeof oidcSchema>;
export type Mapping = z.output<typeof mappingSchema>;

export function readIdentity(path: string | undefined): Identity {
  try {
    return parse(identitySchema, path === undefined ? {} : JSON.parse(decodeText(readFileSync(path))));
  } catch (error) {
    // The JSON parser's message quotes the text around the fault, which may be the key, so only its position is shown.
    throw new Error(
      `SENSUS_IDENTITY ${path}: ${error instanceof SyntaxError ? `not valid JSON${/ at position \d+/.exec(error.message) ?? ""}` : messageOf(error)}`,
    );
  }
}
