/** The names of the software vocabulary that the runtime or a connector uses. */

export const TYPE = {
  person: "person",
  repository: "software.repository",
  change: "software.change",
} as const;

export const RELATION = {
  ownedBy: "organization.owned_by",
  belongsTo: "software.belongs_to",
  sameAs: "identity.same_as",
} as const;

export const STATE = { changeStatus: "software.change_status" } as const;

export type ChangeStatus = "draft" | "open" | "merged" | "closed";

/** In the order in which they count when they share an instant. */
export const CHANGE_EVENTS = [
  "software.change_opened",
  "software.review_requested",
  "software.review_completed",
  "software.change_drafted",
  "software.change_closed",
  "software.change_merged",
] as const;

export type ChangeEvent = (typeof CHANGE_EVENTS)[number];
