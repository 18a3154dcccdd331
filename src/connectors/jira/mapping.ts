import { STATE, TYPE } from "../../packs/software/vocabulary.js";
import type { EntityRef } from "../../protocol/observation.js";
import { ownValue } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import type { JiraConnection } from "../connection.js";
import { aliasIn, belongsTo, cite, type Place, type Report, type StateChange, sameAs } from "../kit/report.js";
import type { History, JiraIssue, Project, Status } from "./payload.js";

const STAGES: Record<string, string> = { new: "todo", indeterminate: "in_progress", done: "done" };

/** Status names are custom and translated; only their categories mean the same everywhere. */
function stageOf(status: Status | undefined): string | undefined {
  return ownValue(STAGES, status?.statusCategory?.key ?? "");
}

function browse({ url }: JiraConnection, key: string, self?: string | null): string | undefined {
  const site = url ?? self?.replace(/\/rest\/.*$/, "");
  return site && `${site}/browse/${encodeURIComponent(key)}`;
}

/** Reading a project takes a permission, so each counts as private. */
export function toPlace(connection: JiraConnection, { id, key, name, archived }: Project, self?: string | null): Place {
  const ref = { type: TYPE.project, id: `${connection.name}/project/${id}` };
  return {
    ...cite(ref, browse(connection, key, self), "jira.project.read", { projectIdOrKey: key }),
    number: id,
    path: key,
    name: name ?? undefined,
    visibility: "private",
    lifecycle: archived ? "archived" : "active",
  };
}

/** By its id, since a move changes its key. */
export function issueRef({ name }: JiraConnection, { id }: JiraIssue): EntityRef {
  return { type: TYPE.workItem, id: `${name}/${id}` };
}

export interface Past {
  histories: readonly History[];
  /** The statuses that the histories name. */
  statuses: ReadonlyMap<string, Status>;
  /** Whether they go back to its creation. */
  isWhole: boolean;
}

function statesOf(
  { fields }: JiraIssue,
  { histories, statuses, isWhole }: Past,
  createdAt: Micros,
  updatedAt: Micros,
): StateChange[] {
  const states: StateChange[] = [];
  const setStatus = (
    id: string | null | undefined,
    label: string | null | undefined,
    at: Micros,
    occasion?: string,
  ): void => {
    const stage = stageOf(id === fields.status.id ? fields.status : statuses.get(id ?? ""));
    if (label) states.push({ field: STATE.status, value: label, at, occasion: occasion && `${occasion}/status` });
    if (stage)
      states.push({ field: STATE.lifecycleStage, value: stage, at, occasion: occasion && `${occasion}/stage` });
  };
  const changesOf = (field: string): (History["items"][number] & Pick<History, "id" | "created">)[] =>
    histories
      .toSorted((a, b) => a.created - b.created || Number(a.id) - Number(b.id))
      .flatMap(({ id, created, items }) =>
        items.filter((item) => (item.fieldId ?? item.field) === field).map((item) => ({ ...item, id, created })),
      );
  const [moves, assignments] = [changesOf("status"), changesOf("assignee")];
  const assignee = fields.assignee ? (fields.assignee.displayName ?? fields.assignee.name ?? undefined) : undefined;

  if (isWhole) {
    setStatus(
      moves[0] ? moves[0].from : fields.status.id,
      moves[0] ? moves[0].fromLabel : fields.status.name,
      createdAt,
    );
    const first = assignments[0] ? assignments[0].fromLabel : assignee;
    if (first) states.push({ field: STATE.assignee, value: first, at: createdAt });
  }
  for (const { id, created, to, toLabel } of moves) setStatus(to, toLabel, created, `change/${id}`);
  for (const { id, created, toLabel } of assignments)
    states.push({ field: STATE.assignee, value: toLabel ?? undefined, at: created, occasion: `change/${id}/assignee` });

  // How it stands, where the history does not lead there.
  const current = {
    [STATE.status]: fields.status.name,
    [STATE.lifecycleStage]: stageOf(fields.status),
    [STATE.assignee]: assignee,
  };
  for (const [field, value] of Object.entries(current)) {
    const last = states.findLast((state) => state.field === field);
    const isUnsaid = last ? last.value !== value : value !== undefined || (!isWhole && fields.assignee === null);
    if (isUnsaid) states.push({ field, value, at: Math.max(updatedAt, last?.at ?? 0) });
  }
  return states;
}

/** `at` also stands in for the times that some hooks leave out. */
export function issueReport(connection: JiraConnection, issue: JiraIssue, past: Past, at: Micros): Report {
  const { key, fields, self } = issue;
  const { updated: updatedAt = at, created: createdAt = updatedAt } = fields;
  const place = toPlace(connection, fields.project, self);
  const ref = issueRef(connection, issue);
  const formerKeys = past.histories.flatMap(({ items }) =>
    items.flatMap(({ field, fromLabel }) => (field === "Key" && fromLabel) || []),
  );
  return {
    place,
    at,
    about: cite(ref, browse(connection, key, self), "jira.issue.read", { issueIdOrKey: key }),
    item: {
      name: fields.summary,
      attributes: { key, issue_type: fields.issuetype?.name, priority: fields.priority?.name },
      createdAt,
      updatedAt,
      isOpen: stageOf(fields.status) !== "done",
      links: [belongsTo(ref, place.ref), ...[...formerKeys, key].map((one) => sameAs(ref, aliasIn("jira", one)))],
      locator: issue.id,
      isRestricted: fields.security === undefined ? undefined : fields.security !== null,
    },
    states: statesOf(issue, past, createdAt, updatedAt),
  };
}
