import type { Draft } from "../../../client/producer.js";
import { ACCESS_CHANGED, CORRECTED } from "../../../protocol/control.js";
import type { Access, EntityRef, EvidenceRef, ObservationOf } from "../../../protocol/observation.js";
import { canonicalJson, digest } from "../../../util/json.js";
import { formatTime, type Micros } from "../../../util/time.js";
import type { Link } from "../report.js";

export type Content = Draft extends infer Each
  ? Each extends Draft
    ? Pick<Each, "kind" | "subject" | "data">
    : never
  : never;

/** What the facts about one subject share. */
export interface Envelope {
  /** The connection's name, which starts their ids. */
  prefix: string;
  access: Access;
  container?: string | undefined;
  evidence: EvidenceRef;
}

/** How a subject stands, in a source that keeps no history of it. */
export interface DesiredState {
  entity?: ObservationOf<"entity.observed">["data"] | undefined;
  links: Link[];
  /** A condition on all of its facts, old ones too. Null lifts it. */
  gate?: Access | null | undefined;
}

/** What has been said of a subject so far. Digests, since a checkpoint should hold no more content than it must. */
export interface EmittedState {
  at: Micros;
  access: string;
  entity?: string | undefined;
  gate?: string | undefined;
  links: Link[];
}

export function fingerprint(value: unknown): string {
  return digest(canonicalJson(value), 16);
}

export function draftOf(
  { access, container, evidence }: Envelope,
  id: string,
  content: Content,
  at: Micros,
  sequence?: number,
): Draft {
  const labels = container === undefined ? undefined : { container };
  return {
    observation_id: id,
    ...content,
    occurred_at: formatTime(at),
    sequence,
    evidence: [evidence],
    access,
    labels,
  };
}

/** A fact that is named by what it says, so that saying it again is a duplicate. */
export function saying(envelope: Envelope, content: Content, at: Micros, identity: unknown, sequence?: number): Draft {
  return draftOf(envelope, `${envelope.prefix}/${fingerprint([content, identity])}`, content, at, sequence);
}

export function correction(
  subject: EntityRef,
  target_observation_id: string,
  disposition: "invalid" | "superseded",
): Content {
  return {
    kind: "event.occurred",
    subject,
    data: { type: CORRECTED, attributes: { target_observation_id, disposition } },
  };
}

function edge({ subject, relation, target }: Link, status: "active" | "inactive"): Content {
  return { kind: "relation.observed", subject, data: { relation, target, status } };
}

/** The facts that bring Sensus from what it was told to how a subject stands. Under new access, all is said anew. */
export function diffToFacts(
  envelope: Envelope,
  subject: EntityRef,
  before: EmittedState | undefined,
  { entity, links, gate }: DesiredState,
  since: Micros,
): { drafts: Draft[]; told: EmittedState } {
  const now = {
    access: fingerprint([envelope.access, envelope.container]),
    entity: entity ? fingerprint(entity) : before?.entity,
    gate: gate === undefined ? before?.gate : fingerprint(gate),
  };
  const known = before?.access === now.access ? before : undefined;
  const byKey = (all: readonly Link[] = []): Map<string, Link> =>
    new Map(all.map((link) => [canonicalJson(link), link]));
  const [had, has] = [byKey(before?.links), byKey(links)];
  const contents: Content[] = [];
  if (now.gate !== before?.gate)
    contents.push({ kind: "event.occurred", subject, data: { type: ACCESS_CHANGED, attributes: { access: gate } } });
  if (entity && now.entity !== known?.entity) contents.push({ kind: "entity.observed", subject, data: entity });
  for (const [key, link] of has) if (!known || !had.has(key)) contents.push(edge(link, "active"));
  for (const [key, link] of had) if (!has.has(key)) contents.push(edge(link, "inactive"));
  if (before && contents.length === 0) return { drafts: [], told: before };
  const at = before ? Math.max(since, before.at + 1) : since;
  return {
    drafts: contents.map((content) => saying(envelope, content, at, [at, now.access])),
    told: { at, ...now, links: [...has.values()] },
  };
}
