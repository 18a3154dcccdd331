import type { Draft } from "../../../client/producer.js";
import { RELATION, TYPE } from "../../../packs/software/vocabulary.js";
import type { Access, EntityRef } from "../../../protocol/observation.js";
import { distinct } from "../../../util/collections.js";
import type { Micros } from "../../../util/time.js";
import { diffToFacts, type EmittedState, type FactEnvelope } from "../../common/emitted-state.js";
import { type Project, sameAs, VISIBILITIES } from "../report.js";
import type { ProjectConnection } from "../settings.js";
import { entryFor } from "../settings.js";

export const PROJECTS = "place/";

/**
 * All that hooks and polls have learned of a project. It is stored as a checkpoint, so its field names cannot change:
 * `told` is what has been sent about it.
 */
export interface KnownProject extends Project {
  seenAt: Micros;
  /** Its paths, newest first. The config may still use an old one. */
  paths: string[];
  /** Old paths that now lead to another project. */
  lost?: string[] | undefined;
  told?: EmittedState | undefined;
}

export function projectKey({ ref }: Project): string {
  return PROJECTS + ref.id;
}

export function namesOf({ paths, number }: KnownProject): string[] {
  return [...paths, number];
}

/**
 * Merges what a delivery says about a project, as of `at`, into what is known of it.
 *
 * Deliveries arrive out of order, so one that is older than what we know normally changes nothing. There are two
 * exceptions: a project that is more closed than we thought, and one that is deleted. A hook does not say when either
 * happened, so we cannot tell whether it is out of date, and wrongly hiding a project does less harm than wrongly
 * showing it. We accept such a change and date it `now`, so that only a delivery from after this moment can undo it.
 */
export function learnProject(
  known: KnownProject | undefined,
  { formerPath, ...seen }: Project,
  at: Micros,
  now: Micros,
): KnownProject {
  const reported = Object.fromEntries(
    Object.entries(seen).filter(([, value]) => value !== undefined),
  ) as unknown as Project;
  const project = !known || at >= known.seenAt ? { ...known, ...reported } : known;
  const closes = known && VISIBILITIES.indexOf(seen.visibility) > VISIBILITIES.indexOf(known.visibility);
  const ends = seen.lifecycle === "deleted";
  return {
    ...project,
    visibility: closes ? seen.visibility : project.visibility,
    lifecycle: ends ? "deleted" : project.lifecycle,
    seenAt: Math.max(closes || ends ? now : at, known?.seenAt ?? at),
    paths: distinct([project.path, ...(known?.paths ?? []), seen.path, formerPath ?? seen.path]),
  };
}

export function readersOf(connection: ProjectConnection, project: KnownProject): string[] {
  return entryFor(connection.project_readers, namesOf(project)) ?? connection.readers;
}

export function accessOf(connection: ProjectConnection, project: KnownProject): Access {
  const { visibility, hasPrivateParts } = project;
  return visibility === "private" || hasPrivateParts || entryFor(connection.project_readers, namesOf(project))
    ? { classification: "internal", allow: readersOf(connection, project) }
    : { classification: visibility };
}

export function envelopeOf(connection: ProjectConnection, project: KnownProject): FactEnvelope {
  return {
    prefix: connection.name,
    access: accessOf(connection, project),
    container: project.ref.id,
    evidence: project.evidence,
  };
}

/** Gives the facts for whatever has changed in a project's name, aliases, owners and access. */
export function restateProject(
  connection: ProjectConnection,
  project: KnownProject,
  aliasOf: (path: string) => EntityRef,
): { drafts: Draft[]; project: KnownProject } {
  const { ref, path, name = path, lifecycle, paths, lost } = project;
  const envelope = envelopeOf(connection, project);
  const teams = [entryFor(connection.owners, namesOf(project)) ?? []].flat();
  const desired = {
    entity: { name, lifecycle, attributes: { key: path } },
    links: [
      ...paths.filter((one) => one === path || !lost?.includes(one)).map((one) => sameAs(ref, aliasOf(one))),
      ...teams.map((id) => ({ subject: ref, relation: RELATION.ownedBy, target: { type: TYPE.team, id } })),
    ],
    gate: envelope.access.classification === "public" ? null : envelope.access,
  };
  const { drafts, emitted } = diffToFacts(envelope, ref, project.told, desired, project.seenAt);
  return { drafts, project: { ...project, told: emitted } };
}
