import { randomInt } from "node:crypto";
import { digest } from "../util/json.js";
import type { EntityRef, EvidenceRef } from "./observation.js";

function observationPrefix(tenant: string): string {
  return `sensus://observation/${encodeURIComponent(tenant)}/`;
}

export function observationRef(tenant: string, observationId: string): EvidenceRef {
  return { type: "observation", ref: observationPrefix(tenant) + encodeURIComponent(observationId) };
}

/** The id in one of this tenant's observation refs. */
export function observationIdIn(tenant: string, ref: string): string | undefined {
  const prefix = observationPrefix(tenant);
  if (!ref.startsWith(prefix)) return undefined;
  try {
    return decodeURIComponent(ref.slice(prefix.length));
  } catch {
    return undefined;
  }
}

/** One string per entity. A type has no spaces, so the first space ends it. */
export function refKey({ type, id }: EntityRef): string {
  return `${type} ${id}`;
}

/** Stands for a subject in policies and gates, which outlast its erasure. */
export function subjectKey(ref: EntityRef): string {
  return digest(`subject ${refKey(ref)}`, 24);
}

/** Likewise for a container, which is named by its id alone. */
export function containerKey(id: string): string {
  return digest(`container ${id}`, 24);
}

export function plainRef({ type, id }: EntityRef): EntityRef {
  return { type, id };
}

/** Digits cost few tokens, and always the same number of them. */
export function newRequestId(): string {
  return `req_${String(randomInt(1e12)).padStart(12, "0")}`;
}
