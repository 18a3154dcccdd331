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
  /** The hashed `labels.container`, through which a restriction on a container reaches the facts in it. */
  container?: string | undefined;
  /**
   * The hashed subject whose access restrictions apply. Only subject policies and a correction's `requires` have it.
   */
  about?: string | undefined;
  /** A correction has its target's policy here, so that only those who may read the target learn of it. */
  requires?: Policy | undefined;
  /**
   * A sync's deletion has the policies of its entity's earlier facts here, so that only those who knew of the entity
   * learn of it.
   */
  anyOf?: Policy[] | undefined;
}

/** Builds an observation's policy. The keys have a fixed order, because policies are interned by their JSON text. */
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

/** Returns `system/instance`, which is how people name a source and also its id as a subject. */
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
  // With `inherit_from_source` and no list, the source has not said who may read, so nobody may.
  return !(inherit_from_source && !deny?.length);
}
