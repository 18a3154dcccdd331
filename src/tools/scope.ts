import type { View } from "../access/view.js";
import { heardOfSince } from "../projections/read/candidates.js";
import { findSubject, unknownSubject } from "../projections/read/lookup.js";
import { scopeMembers } from "../projections/read/scope.js";
import type { Subject } from "../projections/read/subjects.js";
import type { EntityRef } from "../protocol/observation.js";
import { plainRef } from "../protocol/refs.js";
import type { Window } from "../util/time.js";

interface Listing {
  found: Subject | undefined;
  ref: EntityRef;
  /** The caveat goes into the answer, so that an empty list is not taken for "nothing happened". */
  caveat: { note?: string };
}

/**
 * Finds the entity about which a tool lists things. An unknown name is an error, but an unknown `{type, id}` gets an
 * empty list, since its first fact may be yet to come.
 */
export async function findListed(view: View, wanted: EntityRef | string): Promise<Listing> {
  const found = await findSubject(view, wanted);
  if (found) return { found, ref: plainRef(found), caveat: {} };
  if (typeof wanted === "string") throw unknownSubject(wanted);
  return { found, ref: plainRef(wanted), caveat: { note: "Nothing that you may see is known about this entity." } };
}

/**
 * Resolves a scope to the subjects `within` it, which is undefined when no scope was given. With `windows`, members
 * that have had no fact since the earliest window began may be left out.
 */
export async function readScope(
  view: View,
  wanted: EntityRef | string | undefined,
  windows?: readonly Window[],
): Promise<Partial<Listing> & { within?: number[] }> {
  if (wanted === undefined) return {};
  const listing = await findListed(view, wanted);
  const candidates = windows && heardOfSince(view, Math.min(...windows.map(({ from }) => from)));
  return { ...listing, within: listing.found ? await scopeMembers(view, listing.found.subjectId, candidates) : [] };
}
