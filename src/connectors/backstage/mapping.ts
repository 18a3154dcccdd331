import { RELATION, TYPE } from "../../packs/software/vocabulary.js";
import type { EntityRef, EvidenceRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { groupBy } from "../../util/collections.js";
import { ownValue } from "../../util/json.js";
import type { Connection } from "../connection.js";
import { repositoryRef } from "../kit/forge.js";
import type { DesiredState } from "../kit/record/standing.js";
import { aliasIn, belongsTo, cite, type Link } from "../kit/report.js";
import type { Entity } from "./payload.js";

const TYPES: Record<string, string> = {
  group: TYPE.team,
  user: TYPE.person,
  component: TYPE.component,
  api: TYPE.component,
  resource: TYPE.component,
  system: TYPE.component,
  domain: TYPE.component,
};

/** A group does not belong to its parent: one team's Signal would be raised for each group above it too. */
const RELATIONS: Record<string, string> = {
  ownedBy: RELATION.ownedBy,
  partOf: RELATION.belongsTo,
  dependsOn: RELATION.dependsOn,
  consumesApi: RELATION.dependsOn,
  providesApi: RELATION.provides,
  memberOf: RELATION.memberOf,
  childOf: RELATION.memberOf,
};

/** Each field of `spec` that names entities: the relation that Backstage makes of it, the default kind, and whether it points back. */
const FIELDS = [
  ["owner", "ownedBy", "group"],
  ["system", "partOf", "system"],
  ["domain", "partOf", "domain"],
  ["subdomainOf", "partOf", "domain"],
  ["subcomponentOf", "partOf", "component"],
  ["dependsOn", "dependsOn", "component"],
  ["dependencyOf", "dependsOn", "component", "back"],
  ["providesApis", "providesApi", "api"],
  ["consumesApis", "consumesApi", "api"],
  ["memberOf", "memberOf", "group"],
  ["members", "memberOf", "user", "back"],
  ["parent", "childOf", "group"],
  ["children", "childOf", "group", "back"],
] as const;

/** A location at the root of a repository. One further down may be in a repository that holds everyone's descriptors. */
const ROOT_LOCATION = /^url:https?:\/\/[^/]+\/(.+?)(\/-)?\/(?:tree|blob)\/[^/]+(?:\/|\/catalog-info\.ya?ml)?$/;

export interface Statement extends DesiredState {
  ref: EntityRef;
  evidence: EvidenceRef;
}

export function isKept(kind: string): boolean {
  return ownValue(TYPES, kind.toLowerCase()) !== undefined;
}

/** By its ref, since `uid` changes on registering again. A team's id is its bare name, as `owners` would give it. */
function toRef(given: string, defaultKind: string, defaultNamespace: string): EntityRef | undefined {
  const [, kind = defaultKind, namespace = defaultNamespace, name] =
    /^(?:([^:/]+):)?(?:([^/]+)\/)?(.+)$/.exec(given.trim().toLowerCase()) ?? [];
  const type = ownValue(TYPES, kind);
  if (!type || !name) return undefined;
  if (type !== TYPE.team) return { type, id: `${kind}:${namespace}/${name}` };
  return { type, id: namespace === "default" ? name : `${namespace}/${name}` };
}

/** The repositories and Jira projects that its annotations name. */
function placesOf({ kind, metadata: { annotations } }: Entity, connections: readonly Connection[]): EntityRef[] {
  const named = (system: "github" | "gitlab" | "jira", names: string | null | undefined): EntityRef[] =>
    (names ?? "").split(",").flatMap((name) => (name.trim() ? aliasIn(system, name.trim()) : []));
  // A number means something only on its own instance.
  const [number, host] = [Number(annotations?.["gitlab.com/project-id"]), annotations?.["gitlab.com/instance"]];
  const gitlabs = connections.filter(
    ({ type, url }) => type === "gitlab" && (!host || !url || new URL(url).host === host),
  );
  const repositories = [
    ...named("github", annotations?.["github.com/project-slug"]),
    ...(number && gitlabs.length === 1
      ? gitlabs.map(({ name }) => repositoryRef(name, number))
      : named("gitlab", annotations?.["gitlab.com/project-slug"])),
  ];
  const [, path, dash] =
    ROOT_LOCATION.exec(
      annotations?.["backstage.io/source-location"] ?? annotations?.["backstage.io/managed-by-location"] ?? "",
    ) ?? [];
  if (repositories.length === 0 && kind.toLowerCase() === "component")
    repositories.push(...named(dash ? "gitlab" : "github", path));
  return [...repositories, ...named("jira", annotations?.["jira/project-key"])];
}

/** Descriptors have only `spec`; a server's processors may add to it in `relations`. */
function linksOf(entity: Entity, self: EntityRef, namespace: string): Link[] {
  const link = (type: string, other: EntityRef | undefined, back?: string): Link[] => {
    const relation = ownValue(RELATIONS, type);
    if (!relation || !other) return [];
    return [back ? { subject: other, relation, target: self } : { subject: self, relation, target: other }];
  };
  return [
    ...FIELDS.flatMap(([field, type, kind, back]) =>
      [entity.spec?.[field] ?? []].flat().flatMap((name) => link(type, toRef(name, kind, namespace), back)),
    ),
    ...(entity.relations ?? []).flatMap(({ type, targetRef }) => link(type, toRef(targetRef, "", namespace))),
  ];
}

/** A part that has an owner of its own does not roll up, or its Signals would be laid at the whole's owner's door too. */
function withoutForeignParts(links: readonly Link[]): Link[] {
  const outgoing = groupBy(links, ({ subject }) => refKey(subject));
  const ownersOf = (ref: EntityRef): string[] =>
    (outgoing.get(refKey(ref)) ?? [])
      .filter(({ relation }) => relation === RELATION.ownedBy)
      .map(({ target }) => refKey(target));
  return links.map((link) => {
    const own = link.relation === RELATION.belongsTo ? ownersOf(link.subject) : [];
    return own.length > 0 && ownersOf(link.target).some((owner) => !own.includes(owner))
      ? { ...link, relation: RELATION.partOf }
      : link;
  });
}

/** How each subject of a whole catalog stands. An edge may be declared at either end, so all are gathered first. */
export function statementsOf(
  entities: readonly Entity[],
  url: string | undefined,
  connections: readonly Connection[],
): Statement[] {
  const statements = new Map<string, Statement>();
  const links: Link[] = [];
  const declaredBy = new Map<string, EvidenceRef>();
  for (const entity of entities) {
    const { metadata, spec } = entity;
    const [kind, namespace] = [entity.kind.toLowerCase(), (metadata.namespace ?? "default").toLowerCase()];
    const ref = toRef(metadata.name, kind, namespace);
    if (!ref) continue;
    const page = `${url ?? "backstage:/"}/catalog/${[namespace, kind, metadata.name].map(encodeURIComponent).join("/")}`;
    const { evidence } = cite(ref, page, "backstage.entity.read", {
      kind: entity.kind,
      namespace,
      name: metadata.name,
    });
    const attributes = { key: metadata.name, kind, type: spec?.type ?? null, lifecycle: spec?.lifecycle ?? null };
    const name = spec?.profile?.displayName ?? metadata.title ?? metadata.name;
    statements.set(refKey(ref), { ref, evidence, entity: { name, lifecycle: "active", attributes }, links: [] });
    const own = [
      ...linksOf(entity, ref, namespace),
      ...placesOf(entity, connections).map((place) => belongsTo(place, ref)),
    ];
    for (const { subject } of own) declaredBy.set(refKey(subject), evidence);
    links.push(...own);
  }
  for (const [key, own] of groupBy(withoutForeignParts(links), ({ subject }) => refKey(subject)))
    statements.set(key, {
      ref: own[0].subject,
      evidence: declaredBy.get(key) as EvidenceRef,
      ...statements.get(key),
      links: own,
    });
  return [...statements.values()];
}
