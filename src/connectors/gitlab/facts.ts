import { ACCESS_CHANGED } from "../../protocol/control.js";
import { canonicalJson, digest } from "../../protocol/json.js";
import {
  type Access,
  type EntityRef,
  type EvidenceRef,
  type Observation,
  PROTOCOL,
} from "../../protocol/observation.js";
import { formatTime, type Micros, SECOND } from "../../protocol/time.js";
import {
  CHANGE_EVENTS,
  type ChangeEvent,
  type ChangeStatus,
  RELATION,
  STATE,
  TYPE,
} from "../../protocol/vocabulary.js";
import type { Delivery } from "../hook.js";
import type { MergeRequest, Project, User } from "./payload.js";

const PUBLIC = 20;
const INTERNAL = 10;

const DRAFT_TITLE = /^\s*(draft:|\[draft\]|\(draft\))/i;

/** At one instant a state follows the events that led to it, and a merge is the last word. */
const STATUS_SEQUENCE: Record<ChangeStatus, number> = { draft: 10, open: 10, closed: 10, merged: 11 };

type Content = Observation extends infer Each
  ? Each extends Observation
    ? Pick<Each, "kind" | "subject" | "data">
    : never
  : never;

export function isDraftTitle(title: string): boolean {
  return DRAFT_TITLE.test(title);
}

export function isDraft({ draft, work_in_progress, title }: MergeRequest): boolean {
  return draft ?? work_in_progress ?? isDraftTitle(title);
}

export function statusOf(request: MergeRequest): ChangeStatus {
  if (request.state === "merged" || request.state === "closed") return request.state;
  return isDraft(request) ? "draft" : "open";
}

/** Hooks often drop the milliseconds that the API has, so ids use whole seconds. */
export function wholeSeconds(time: Micros): number {
  return Math.floor(time / SECOND);
}

/** Makes the observations about one merge request. Subjects are keyed by GitLab's numbers, which survive renames. */
export class MergeRequestFacts {
  readonly projectId: number;
  private readonly repository: EntityRef;
  private readonly change: EntityRef;
  private readonly evidence: EvidenceRef[];

  constructor(
    private readonly delivery: Delivery,
    private readonly project: Project,
    private readonly request: MergeRequest,
    /** Kept from most of the project's members, as an internal note is. */
    private readonly restricted = false,
  ) {
    this.projectId = project.id ?? request.target_project_id;
    this.repository = { type: TYPE.repository, id: `${delivery.connection.name}/${this.projectId}` };
    this.change = { type: TYPE.change, id: `${this.repository.id}!${request.iid}` };
    const resolver = {
      capability: "gitlab.merge_request.read",
      arguments: { project: project.path_with_namespace, merge_request_iid: request.iid },
    };
    this.evidence = [{ type: "source_record", ref: request.url ?? `gitlab://${this.change.id}`, resolver }];
  }

  /** How things stand, which every hook repeats. So a hook that never arrived is made good by the next. */
  snapshot(): Observation[] {
    const { project, request, repository, change } = this;
    const path = project.path_with_namespace;
    const attributes = {
      key: `${path}!${request.iid}`,
      source_branch: request.source_branch ?? undefined,
      target_branch: request.target_branch ?? undefined,
    };
    const status = statusOf(request);
    const belongs = { relation: RELATION.belongsTo, target: repository, status: "active" } as const;
    const projectEvidence: EvidenceRef = {
      type: "source_record",
      ref: project.web_url ?? `gitlab://${repository.id}`,
      resolver: { capability: "gitlab.project.read", arguments: { project: path } },
    };
    return [
      this.visibility([projectEvidence]),
      this.standing(
        { kind: "entity.observed", subject: repository, data: { name: path, attributes: { key: path } } },
        request.updated_at,
        [projectEvidence],
      ),
      this.standing(
        { kind: "entity.observed", subject: change, data: { name: request.title, attributes } },
        request.updated_at,
      ),
      this.standing({ kind: "relation.observed", subject: change, data: belongs }, request.created_at),
      this.event("software.change_opened", "opened", request.created_at, request.author_id),
      this.standing(
        {
          kind: "state.observed",
          subject: change,
          data: { field: STATE.changeStatus, operation: "set", value: status },
        },
        request.updated_at,
        this.evidence,
        STATUS_SEQUENCE[status],
      ),
    ];
  }

  /** `occasion` tells this event from every other on the merge request, however it is delivered. */
  event(type: ChangeEvent, occasion: string, at: Micros, actorId: number | null | undefined): Observation {
    const data = { type, actor: actorId == null ? undefined : this.personRef(actorId) };
    const content = { kind: "event.occurred", subject: this.change, data } as const;
    return this.observation(`${this.change.id}/${occasion}`, content, at, this.evidence, CHANGE_EVENTS.indexOf(type));
  }

  person(id: number, { name, username }: User, at: Micros): Observation {
    const data = { name: name ?? username, attributes: { key: `@${username}` } };
    return this.standing({ kind: "entity.observed", subject: this.personRef(id), data }, at, []);
  }

  /** Makes the project's older facts follow its visibility. Hooks do not say when that changed, so doubt closes. */
  private visibility(evidence: EvidenceRef[]): Observation {
    const { access } = this;
    const data = { type: ACCESS_CHANGED, attributes: { access: access.classification === "public" ? null : access } };
    const at = access.allow ? this.delivery.receivedAt : this.request.updated_at;
    return this.standing({ kind: "event.occurred", subject: this.repository, data }, at, evidence);
  }

  private personRef(id: number): EntityRef {
    return { type: TYPE.person, id: `${this.delivery.connection.name}/user/${id}` };
  }

  private get access(): Access {
    const allow = this.delivery.connection.readers;
    if (this.restricted) return { classification: "restricted", allow };
    if (this.project.visibility_level === PUBLIC) return { classification: "public" };
    // A visibility that is missing or new counts as private.
    return this.project.visibility_level === INTERNAL
      ? { classification: "internal" }
      : { classification: "internal", allow };
  }

  /** A fact that is named by what it says, so saying it again is a duplicate. */
  private standing(
    content: Content,
    at: Micros,
    evidence: EvidenceRef[] = this.evidence,
    sequence?: number,
  ): Observation {
    // An edge keeps its first time, so it is said anew when the project's access changes. Nothing else is, or
    // an erased title could come back under a new id.
    const access = content.kind === "relation.observed" ? this.access : undefined;
    const said = digest(canonicalJson([content, wholeSeconds(at), access, this.projectId]), 16);
    return this.observation(`${this.delivery.connection.name}/${said}`, content, at, evidence, sequence);
  }

  private observation(
    id: string,
    content: Content,
    at: Micros,
    evidence: EvidenceRef[],
    sequence: number | undefined,
  ): Observation {
    const { connection, tenant, receivedAt } = this.delivery;
    return {
      spec_version: PROTOCOL,
      observation_id: id,
      tenant_id: tenant,
      ...content,
      occurred_at: formatTime(at),
      observed_at: formatTime(receivedAt),
      source: { system: "gitlab", instance: connection.name, sequence },
      evidence,
      access: this.access,
      labels: { container: this.repository.id },
    };
  }
}
