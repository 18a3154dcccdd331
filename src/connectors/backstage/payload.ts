import { z } from "zod";
import { list, text } from "../common/payload.js";

/** YAML reads an unquoted number as a number, but these fields are text in Backstage, so we convert it. */
const word = z.union([text, z.number().transform(String)], "must be text");
const refs = z.array(word).nullish();

/** Only these annotations are read, because others may hold tokens. */
const annotations = z.object({
  "github.com/project-slug": word.nullish(),
  "gitlab.com/project-slug": word.nullish(),
  "gitlab.com/project-id": word.nullish(),
  "gitlab.com/instance": word.nullish(),
  "jira/project-key": word.nullish(),
  "backstage.io/source-location": word.nullish(),
  "backstage.io/managed-by-location": word.nullish(),
});

export const kindOnly = z.object({ kind: z.string().regex(/\S/, "must not be empty") });

export const namedOnly = z.object({ metadata: z.object({ name: word, namespace: word.nullish() }) });

export const entity = z.object({
  kind: text,
  metadata: z.object({
    name: word,
    namespace: word.nullish(),
    title: word.nullish(),
    annotations: annotations.nullish(),
  }),
  spec: z
    .object({
      type: word.nullish(),
      lifecycle: word.nullish(),
      profile: z.object({ displayName: word.nullish() }).nullish(),
      owner: word.nullish(),
      system: word.nullish(),
      domain: word.nullish(),
      subdomainOf: word.nullish(),
      subcomponentOf: word.nullish(),
      parent: word.nullish(),
      children: refs,
      members: refs,
      memberOf: refs,
      dependsOn: refs,
      dependencyOf: refs,
      providesApis: refs,
      consumesApis: refs,
    })
    .nullish(),
  relations: z.array(z.object({ type: z.string(), targetRef: text })).nullish(),
});

export const entityPage = z.object({ items: list, pageInfo: z.object({ nextCursor: z.string().nullish() }).nullish() });

export type BackstageEntity = z.output<typeof entity>;
