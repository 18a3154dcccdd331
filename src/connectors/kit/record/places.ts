import type { Draft } from "../../../client/producer.js";
import { RELATION, TYPE } from "../../../packs/software/vocabulary.js";
import type { Access } from "../../../protocol/observation.js";
import { distinct } from "../../../util/collections.js";
import type { Micros } from "../../../util/time.js";
import { entryFor, type WorkConnection } from "../../connection.js";
import { aliasIn, type Place, sameAs, VISIBILITIES } from "../report.js";
import { diffToFacts, type EmittedState, type Envelope } from "./standing.js";

export const PLACES = "place/";

/** All that hooks and polls have learned of a place. */
export interface KnownPlace extends Place {
  seenAt: Micros;
  /** Its paths, newest first. The config may still use an old one. */
  paths: string[];
  /** Old paths that now lead to another place. */
  lost?: string[] | undefined;
  told?: EmittedState | undefined;
}

export function placeKey({ ref }: Place): string {
  return PLACES + ref.id;
}

export function namesOf({ paths, number }: KnownPlace): string[] {
  return [...paths, number];
}

/** A late delivery changes nothing, except that doubt closes: hooks do not say when a place turned private or was deleted. */
export function learn(
  known: KnownPlace | undefined,
  { formerPath, ...seen }: Place,
  at: Micros,
  now: Micros,
): KnownPlace {
  const said = Object.fromEntries(Object.entries(seen).filter(([, value]) => value !== undefined)) as unknown as Place;
  const place = !known || at >= known.seenAt ? { ...known, ...said } : known;
  const closes = known && VISIBILITIES.indexOf(seen.visibility) > VISIBILITIES.indexOf(known.visibility);
  const ends = seen.lifecycle === "deleted";
  return {
    ...place,
    visibility: closes ? seen.visibility : place.visibility,
    lifecycle: ends ? "deleted" : place.lifecycle,
    seenAt: Math.max(closes || ends ? now : at, known?.seenAt ?? at),
    paths: distinct([place.path, ...(known?.paths ?? []), seen.path, formerPath ?? seen.path]),
  };
}

export function readersOf(connection: WorkConnection, place: KnownPlace): string[] {
  return entryFor(connection.project_readers, namesOf(place)) ?? connection.readers;
}

export function accessOf(connection: WorkConnection, place: KnownPlace): Access {
  const { visibility, hasPrivateParts } = place;
  return visibility === "private" || hasPrivateParts || entryFor(connection.project_readers, namesOf(place))
    ? { classification: "internal", allow: readersOf(connection, place) }
    : { classification: visibility };
}

export function envelopeOf(connection: WorkConnection, place: KnownPlace): Envelope {
  return {
    prefix: connection.name,
    access: accessOf(connection, place),
    container: place.ref.id,
    evidence: place.evidence,
  };
}

/** Its name, aliases, owners and access, as far as they have changed. */
export function restatePlace(connection: WorkConnection, place: KnownPlace): { drafts: Draft[]; place: KnownPlace } {
  const { ref, path, name = path, lifecycle, paths, lost } = place;
  const envelope = envelopeOf(connection, place);
  const teams = [entryFor(connection.owners, namesOf(place)) ?? []].flat();
  const standing = {
    entity: { name, lifecycle, attributes: { key: path } },
    links: [
      ...paths
        .filter((one) => one === path || !lost?.includes(one))
        .map((one) => sameAs(ref, aliasIn(connection.type, one))),
      ...teams.map((id) => ({ subject: ref, relation: RELATION.ownedBy, target: { type: TYPE.team, id } })),
    ],
    gate: envelope.access.classification === "public" ? null : envelope.access,
  };
  const { drafts, told } = diffToFacts(envelope, ref, place.told, standing, place.seenAt);
  return { drafts, place: { ...place, told } };
}
