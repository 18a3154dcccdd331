import { digest } from "../protocol/json.js";
import {
  type Access,
  CLASSIFICATIONS,
  type Classification,
  type Observation,
  type SourceRef,
} from "../protocol/observation.js";

export interface Reader {
  principals: readonly string[];
  clearance: Classification;
}

export const DEFAULT_READER: Reader = { principals: ["role:agent"], clearance: "internal" };

/** All that decides who may read a fact. Facts that share one share its interned id. */
export interface Policy {
  source: SourceRef;
  access: Access | undefined;
  /** A digest of `labels.container`, so that erasing a subject leaves its id nowhere. */
  container: string | undefined;
}

export function containerKey(subjectId: string): string {
  return digest(subjectId, 24);
}

/** The text under which a fact's policy is interned. */
export function policyDefinition({ source, access, labels }: Observation): string {
  const container = labels?.container;
  const policy: Policy = {
    source: { system: source.system, instance: source.instance },
    access: access && {
      classification: access.classification,
      allow: access.allow,
      deny: access.deny,
      inherit_from_source: access.inherit_from_source,
    },
    container: container === undefined ? undefined : containerKey(container),
  };
  return JSON.stringify(policy);
}

export function sourceKey({ system, instance }: SourceRef): string {
  return `${system}\0${instance}`;
}

export function admits(access: Access | undefined, reader: Reader): boolean {
  const { classification = "internal", allow, deny, inherit_from_source } = access ?? {};
  const isReader = (principal: string): boolean => reader.principals.includes(principal);
  if (CLASSIFICATIONS.indexOf(classification) > CLASSIFICATIONS.indexOf(reader.clearance)) return false;
  if (deny?.some(isReader)) return false;
  if (allow) return allow.some(isReader);
  // The source was to supply the lists and did not.
  return !(inherit_from_source && !deny?.length);
}
