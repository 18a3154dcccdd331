import type { View } from "../../access/view.js";
import { ints, isIn, lookUp, NOTHING, sql, texts } from "../../db/sql.js";
import type { Micros, Window } from "../../util/time.js";
import type { Slot } from "../claim.js";
import { policiesOf } from "./sources.js";

/**
 * The time from which every source of these facts has a whole history, if that is after `earliest`. Before it a source
 * holds only what outlasted its backfill's horizon, such as the changes that stayed open, and any figure would mislead.
 * Only sources that have such facts among the subjects count, as far as the reader may see.
 */
export async function coveredFrom(
  view: View,
  within: readonly number[] | undefined,
  { slot, names }: { slot: Slot; names?: readonly string[] },
  earliest: Micros,
): Promise<Micros | undefined> {
  const cutting = [...view.readSettings.directives.completeSince].filter(([, since]) => since > earliest);
  for (const [source, since] of cutting.sort(([, a], [, b]) => b - a)) {
    const fromSource = sql`${view.sees("c")} AND c.slot = ${slot} AND ${isIn("c.policy", policiesOf(view, source))}`;
    const claims = within
      ? sql`${ints(within)} w ${lookUp("claims", "c", sql`${fromSource} AND c.subject = w.value ${names ? sql`AND ${isIn("c.name", texts(names))}` : NOTHING}`)}`
      : names
        ? sql`${texts(names)} w ${lookUp("claims_by_value", "c", sql`${fromSource} AND c.name = w.value`)}`
        : sql`claims_by_value c WHERE ${fromSource}`;
    if (await view.first(sql`SELECT 1 AS found FROM ${claims} LIMIT 1`)) return since;
  }
  return undefined;
}

/** The covered part of a window, or undefined if it has none. */
export function coveredPart(window: Window, from: Micros | undefined): Window | undefined {
  if (from === undefined || from <= window.from) return window;
  return from <= window.to ? { from, to: window.to } : undefined;
}
