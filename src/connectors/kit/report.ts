import { RELATION } from "../../packs/software/vocabulary.js";
import type { EntityRef, ObservationOf } from "../../protocol/observation.js";
import type { Micros } from "../../util/time.js";
import type { RelationLink } from "../common/emitted-state.js";
import type { CitedEntity } from "../common/evidence.js";

// A report is what a hook or a poll learned, in a form that is the same for every vendor. The vendors' mappings make
// reports, and `record/` turns them into facts.

export type EntityLifecycle = NonNullable<ObservationOf<"entity.observed">["data"]["lifecycle"]>;

/** These are ordered from the most open to the most closed. */
export const VISIBILITIES = ["public", "internal", "private"] as const;

/**
 * A repository, or a tracker's project. A field that a delivery does not give is left out, and keeps its earlier value.
 */
export interface Project extends CitedEntity {
  /** The vendor's own number for it. */
  number: string;
  path: string;
  name?: string | undefined;
  formerPath?: string | undefined;
  visibility: (typeof VISIBILITIES)[number];
  /** True if the project is not private itself, but shows some features, such as its issues, only to members. */
  hasPrivateParts?: boolean | undefined;
  lifecycle?: EntityLifecycle | undefined;
}

/** The current state of a change or a work item. */
export interface ReportedItem {
  name: string;
  attributes: Record<string, unknown>;
  createdAt: Micros;
  updatedAt: Micros;
  isOpen: boolean;
  links: RelationLink[];
  /** The number or id with which the vendor's API fetches the item. */
  locator: string;
  /** True if most of the project's members may not see it, as with a confidential issue. */
  isRestricted?: boolean | undefined;
  /** This is set when the item has gone for good: it was deleted, or moved to another project. */
  ended?: Exclude<EntityLifecycle, "active"> | undefined;
}

export interface VendorAccount {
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
  /**
   * Distinguishes the event from every other on its subject. A hook and a poll must give the same value, since it
   * becomes part of the fact's id.
   */
  occasion: string;
  attributes?: Record<string, unknown>;
  actor?: VendorAccount | undefined;
  isRestricted?: boolean | undefined;
  /** True if the hook did not say when the event happened. A later poll may then correct the time. */
  isTimeGuessed?: boolean | undefined;
  /** True if `at` is only the item's last update, which the event may not have moved. */
  isUndated?: boolean | undefined;
  /** The run whose result this is. */
  run?: { id: number; check: CheckIdentity };
}

/** The attributes that make runs one check. A run that was started by hand has no trigger, so any pass clears it. */
export type CheckIdentity = Partial<
  Record<"workflow" | "trigger" | "workflow_file" | "schedule" | "environment", string | undefined>
>;

/** An event that is taken back, if it was ever stored. */
export interface Withdrawal extends Pick<SourceEvent, "occasion" | "at"> {
  disposition: "invalid" | "superseded";
}

export interface StateChange extends Timed {
  field: string;
  value: string | undefined;
  /** This becomes part of the fact's id. If it is left out, the id is a digest of the fact's content. */
  occasion?: string | undefined;
  /** This is set if the delivery shows the value as of `at`, but not since when it has held. */
  undated?: { notBefore: Micros } | undefined;
}

export interface ProjectReport {
  project: Project;
  /** The time at which the project was as `project` describes it. */
  at: Micros;
  /** The subject of the item, events and states. If it is left out, their subject is the project. */
  about?: CitedEntity;
  item?: ReportedItem;
  events?: SourceEvent[];
  states?: StateChange[];
  withdrawn?: Withdrawal[];
  /** Who reopened the change or marked it ready, and when. */
  handovers?: Pick<SourceEvent, "actor" | "at">[];
}

export function belongsTo(subject: EntityRef, target: EntityRef): RelationLink {
  return { subject, relation: RELATION.belongsTo, target };
}

export function sameAs(subject: EntityRef, target: EntityRef): RelationLink {
  return { subject, relation: RELATION.sameAs, target };
}
