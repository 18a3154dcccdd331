/** The names of the software vocabulary that the runtime or a connector uses. */

export const TYPE = {
  team: "organization.team",
  person: "person",
  workItem: "software.work_item",
  source: "sensus.source",
  repository: "software.repository",
  change: "software.change",
  project: "software.project",
  component: "software.component",
} as const;

const ALIAS = "alias.";

/** A name by which other sources know an entity, such as an issue's key. It is no entity itself. */
export function alias(namespace: string, name: string): { type: string; id: string } {
  return { type: ALIAS + namespace, id: name };
}

export function isAlias({ type }: { type: string }): boolean {
  return type.startsWith(ALIAS);
}

export const RELATION = {
  ownedBy: "organization.owned_by",
  belongsTo: "software.belongs_to",
  sameAs: "identity.same_as",
  memberOf: "organization.member_of",
  partOf: "software.part_of",
  dependsOn: "software.depends_on",
  provides: "software.provides",
  implementedBy: "software.implemented_by",
} as const;

export const STATE = {
  changeStatus: "software.change_status",
  lifecycleStage: "software.lifecycle_stage",
  status: "software.status",
  assignee: "software.assignee",
} as const;

export const RUN_EVENT = {
  pipeline: "software.pipeline_finished",
  deployment: "software.deployment_finished",
} as const;

export const REVIEW_WAIT = "software.review_wait_time";

export const SIGNAL = {
  reviewBottleneck: "software.review_bottleneck",
  reviewOverdue: "software.review_overdue",
  workItemStalled: "software.work_item_stalled",
  sourceStale: "sensus.source_stale",
} as const;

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
