import type { BulkInsert } from "../../db/driver.js";
import type { Columns } from "../../db/sql.js";

/** A table that is computed from the log. `key` follows `tenant` and `generation` in its primary key. */
export interface Projection extends BulkInsert {
  key: readonly string[];
}

/**
 * Describes a projection's table. With `merge`, an insert replaces the row that has the same key: `where` limits when
 * it does, and `set` overrides the new value of some columns.
 */
function projection(
  table: string,
  key: Columns,
  rest: Columns,
  merge?: { where?: string; set?: Record<string, string> },
): Projection {
  const assignments = Object.keys(rest).map((column) => `${column} = ${merge?.set?.[column] ?? `excluded.${column}`}`);
  const action =
    assignments.length > 0
      ? `UPDATE SET ${assignments.join(", ")} ${merge?.where ? `WHERE ${merge.where}` : ""}`
      : "NOTHING";
  return {
    table,
    shared: ["tenant", "generation"],
    key: Object.keys(key),
    columns: { ...key, ...rest },
    onConflict: merge && `ON CONFLICT (tenant, generation, ${Object.keys(key).join(", ")}) DO ${action}`,
  };
}

const ORDER = { at: "int", seq: "int", pos: "int" } as const;

export const CLAIMS = projection(
  "claims",
  { subject: "int", slot: "int", name: "text", item: "int", policy: "int" },
  { ...ORDER, sort_key: "text", value: "text" },
  { where: "(excluded.at, excluded.seq, excluded.pos) > (claims.at, claims.seq, claims.pos)" },
);

export const HISTORY = projection(
  "history",
  { subject: "int", track: "int", ...ORDER },
  { policy: "int", slot: "int", name: "text", item: "int", detail: "int" },
);

export const SAMPLES = projection(
  "samples",
  { subject: "int", series: "int", ...ORDER },
  { policy: "int", value: "float", aggregated: "int" },
);

/** Inserts merge, because one fact may cite the same ref twice. */
export const EVIDENCE = projection("evidence", { ref_key: "int", resolvable: "int", at: "int", pos: "int" }, {}, {});

export const CORRECTIONS = projection("corrections", { target: "int" }, { pos: "int" });

export const RULES = projection("rules", { rule_id: "text" }, { definition: "text" }, {});

export const SETTINGS = projection("settings", { pos: "int" }, { definition: "text" });

export const SYNCS = projection(
  "syncs",
  { sync_id: "text" },
  { opened: "int", definition: "text" },
  { set: { opened: "syncs.opened" } },
);

export const SIGNALS = projection(
  "signals",
  { subject: "int", series: "int", signal_id: "text" },
  {
    rule_id: "text",
    type: "text",
    status: "text",
    severity: "int",
    title: "text",
    confidence: "float",
    episode: "int",
    updated_at: "int",
    pos: "int",
    transition: "int",
    since: "int",
  },
  { set: { transition: "CASE WHEN excluded.transition > 0 THEN excluded.transition ELSE signals.transition END" } },
);

export const TRANSITIONS = projection(
  "transitions",
  { signal_id: "text", episode: "int", pos: "int" },
  { received_at: "int", event: "text", status: "text", severity: "int" },
);

/** The (subject, policy) pairs that a reader must all pass to see a transition. `guards` is the stored name. */
export const EVIDENCE_ACCESS = projection("guards", { transition: "int", subject: "int", policy: "int" }, {});

export const PROJECTIONS: readonly Projection[] = [
  CLAIMS,
  HISTORY,
  SAMPLES,
  EVIDENCE,
  CORRECTIONS,
  RULES,
  SETTINGS,
  SYNCS,
  SIGNALS,
  TRANSITIONS,
  EVIDENCE_ACCESS,
];
