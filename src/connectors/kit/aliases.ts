import type { EntityRef } from "../../protocol/observation.js";
import { alias } from "../../protocol/vocabulary.js";

// Sources join on aliases, and people write names in any case, so each kind of name has one canonical case.

/** The alias of a repository's path on the forge of this type. */
export function pathAlias(forge: string, path: string): EntityRef {
  return alias(forge, path.toLowerCase());
}

/** The alias of a key such as `ENG` or `ENG-12`. A title that mentions one does not say which tracker it means, so all share one namespace. */
export function issueKeyAlias(key: string): EntityRef {
  return alias("jira", key.toUpperCase());
}
