import type { Pack } from "../protocol/pack.js";
import { rulesInForce, rulesOfPack } from "../signals/built-in.js";
import type { Rule } from "../signals/rule.js";
import { canonicalJson, numericDigest } from "../util/json.js";
import { SOFTWARE } from "./software/index.js";

/** The pack that a runtime watches with. */
export const PACK: Pack = SOFTWARE;

export function builtInRules(): readonly Rule[] {
  return rulesOfPack(PACK);
}

export function withBuiltIns(own: readonly Rule[]): Rule[] {
  return rulesInForce(PACK, own);
}

let known: number | undefined;

/** Changes whenever a release may judge the same facts differently. */
export function builtInDigest(): number {
  known ??= numericDigest(
    canonicalJson([PACK.revision, PACK.hierarchy, PACK.peopleOnlyEvents, PACK.measures, builtInRules()]),
  );
  return known;
}
