import {
  type Access,
  CLASSIFICATIONS,
  type Classification,
  type Observation,
  readerSchema,
  type SourceRef,
} from "../protocol/observation.js";
import { containerKey } from "../protocol/refs.js";

export interface Reader {
  principals: readonly string[];
  clearance: Classification;
}

export const DEFAULT_READER: Reader = readerSchema.parse({});

/** All that decides who may read a fact. It holds no interned id, so it means the same in any database. */
export interface Policy {
  source: SourceRef;
  access?: Access | undefined;
  /** The key of `labels.container`. */
  container?: string | undefined;
  /** The key of the subject whose restrictions apply. */
  about?: string | undefined;
  /** A correction is only for the readers of its target. */
  requires?: Policy | undefined;
  /** A deletion is only for the readers of an earlier fact about its entity. */
  anyOf?: Policy[] | undefined;
}

/** With its keys in a fixed order, since its JSON is what gets interned. */
export function policyOf({ source, access, labels }: Observation): Policy {
  const container = labels?.container;
  return {
    source: { system: source.system, instance: source.instance },
    access: access && {
      classification: access.classification,
      allow: access.allow,
      deny: access.deny,
      inherit_from_source: access.inherit_from_source,
    },
    container: container === undefined ? undefined : containerKey(container),
  };
}

/** A source as people write it, and its id as a subject. */
export function sourceId({ system, instance }: SourceRef): string {
  return `${system}/${instance}`;
}

export function sourceKey({ system, instance }: SourceRef): string {
  return JSON.stringify([system, instance]);
}

export function admits(access: Access | undefined, reader: Reader, fallback?: Access): boolean {
  const {
    classification = fallback?.classification ?? "internal",
    allow,
    deny,
    inherit_from_source,
  } = access ?? fallback ?? {};
  const isReader = (principal: string): boolean => reader.principals.includes(principal);
  if (CLASSIFICATIONS.indexOf(classification) > CLASSIFICATIONS.indexOf(reader.clearance)) return false;
  if (deny?.some(isReader)) return false;
  if (allow) return allow.some(isReader);
  // The source was to supply the lists and did not.
  return !(inherit_from_source && !deny?.length);
}
