import { RELATION } from "../../packs/software/vocabulary.js";
import type { EntityRef, EvidenceRef, ObservationOf } from "../../protocol/observation.js";
import { alias } from "../../protocol/vocabulary.js";
import { type Micros, SECOND } from "../../util/time.js";
import type { WorkConnection } from "../connection.js";

// What a hook or a poll learned, in no vendor's readSettings. The mappings make these, and `record/` makes facts of them.

export type Lifecycle = NonNullable<ObservationOf<"entity.observed">["data"]["lifecycle"]>;

/** Most open first. */
export const VISIBILITIES = ["public", "internal", "private"] as const;

export interface Cited {
  ref: EntityRef;
  evidence: EvidenceRef;
}

/** A repository or project. What a delivery does not say is left out, and stays as it was. */
export interface Place extends Cited {
  /** The vendor's own number for it. */
  number: string;
  path: string;
  name?: string | undefined;
  formerPath?: string | undefined;
  visibility: (typeof VISIBILITIES)[number];
  /** It is open, and keeps some of its work to its members. */
  hasPrivateParts?: boolean | undefined;
  lifecycle?: Lifecycle | undefined;
}

export interface Link {
  subject: EntityRef;
  relation: string;
  target: EntityRef;
}

/** How a change or a work item stands. */
export interface Item {
  name: string;
  attributes: Record<string, unknown>;
  createdAt: Micros;
  updatedAt: Micros;
  isOpen: boolean;
  links: Link[];
  /** What the vendor's API finds it by. */
  locator: string;
  /** Kept from most of the project's members. */
  isRestricted?: boolean | undefined;
  /** For good: it was deleted, or moved away. */
  ended?: Exclude<Lifecycle, "active"> | undefined;
}

export interface Account {
  id: string | number;
  login?: string | undefined;
  name?: string | null | undefined;
  isBot?: boolean | null | undefined;
}

interface Timed {
  at: Micros;
  sequence?: number | undefined;
}

export interface SourceEvent extends Timed {
  type: string;
  /** Tells it from every other event on its subject, however it is delivered. */
  occasion: string;
  attributes?: Record<string, unknown>;
  actor?: Account | undefined;
  isRestricted?: boolean | undefined;
  /** A hook did not say when it happened, so a poll may put it right. */
  isTimeGuessed?: boolean | undefined;
}

export interface StateChange extends Timed {
  field: string;
  value: string | undefined;
  /** Without one, it is named by what it says. */
  occasion?: string | undefined;
}

export interface Report {
  place: Place;
  /** When the place was as described. */
  at: Micros;
  /** What the rest is about, if not the place. */
  about?: Cited;
  item?: Item;
  events?: SourceEvent[];
  states?: StateChange[];
}

/** Hooks often drop the milliseconds that the API has, so ids use whole seconds. */
export function wholeSeconds(time: Micros): number {
  return Math.floor(time / SECOND);
}

export function cite(
  ref: EntityRef,
  url: string | null | undefined,
  capability: string,
  args: Record<string, unknown>,
): Cited {
  const [system] = capability.split(".");
  return {
    ref,
    evidence: { type: "source_record", ref: url || `${system}://${ref.id}`, resolver: { capability, arguments: args } },
  };
}

/** A path or key as other sources would give it, in any case. */
export function aliasIn(system: WorkConnection["type"], name: string): EntityRef {
  return alias(system, system === "jira" ? name.toUpperCase() : name.toLowerCase());
}

export function belongsTo(subject: EntityRef, target: EntityRef): Link {
  return { subject, relation: RELATION.belongsTo, target };
}

export function sameAs(subject: EntityRef, target: EntityRef): Link {
  return { subject, relation: RELATION.sameAs, target };
}
