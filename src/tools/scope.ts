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
  /** Goes into the answer, so that an empty list is not taken for "nothing happened". */
  caveat: { note?: string };
}

/** For tools that list things about an entity. An exact ref has an empty list until its first fact arrives. */
export async function findListed(view: View, wanted: EntityRef | string): Promise<Listing> {
  const found = await findSubject(view, wanted);
  if (found) return { found, ref: plainRef(found), caveat: {} };
  if (typeof wanted === "string") throw unknownSubject(wanted);
  return { found, ref: plainRef(wanted), caveat: { note: "Nothing that you may see is known about this entity." } };
}

/** `within` is undefined for everything. It may lack the members with no fact in any of `windows` or since. */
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
