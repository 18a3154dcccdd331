import { randomInt } from "node:crypto";
import { digest } from "../util/json.js";
import type { EntityRef, EvidenceRef } from "./observation.js";

function observationPrefix(tenant: string): string {
  return `sensus://observation/${encodeURIComponent(tenant)}/`;
}

export function observationRef(tenant: string, observationId: string): EvidenceRef {
  return { type: "observation", ref: observationPrefix(tenant) + encodeURIComponent(observationId) };
}

/** Returns the observation id in a ref, or undefined if the ref is not one of this tenant's observation refs. */
export function observationIdIn(tenant: string, ref: string): string | undefined {
  const prefix = observationPrefix(tenant);
  if (!ref.startsWith(prefix)) return undefined;
  try {
    return decodeURIComponent(ref.slice(prefix.length));
  } catch {
    return undefined;
  }
}

/** Returns a string that is unique to the entity. A type has no spaces, so the first space ends it. */
export function refKey({ type, id }: EntityRef): string {
  return `${type} ${id}`;
}

/**
 * Names a subject in policies and access restrictions. It is a hash, because those are kept after the subject is
 * erased.
 */
export function subjectKey(ref: EntityRef): string {
  return subjectKeyOf(refKey(ref));
}

/** Gives the `subjectKey` of the entity that has this `refKey`. */
export function subjectKeyOf(key: string): string {
  return digest(`subject ${key}`, 24);
}

/**
 * Names a container in policies and access restrictions. It hashes the id alone, since `labels.container` has no type.
 */
export function containerKey(id: string): string {
  return digest(`container ${id}`, 24);
}

export function plainRef({ type, id }: EntityRef): EntityRef {
  return { type, id };
}

/** A request id is made of digits, because they cost an agent few tokens and always the same number. */
export function newRequestId(): string {
  return `req_${String(randomInt(1e12)).padStart(12, "0")}`;
}
