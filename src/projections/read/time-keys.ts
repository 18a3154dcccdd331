import { sql } from "../../db/sql.js";
import { DAY, formatTime, type Micros, parseTime } from "../../util/time.js";
import { sortKey } from "../claim.js";
import { anyValueTest, type KeyTest, keyTest } from "./candidates.js";
import type { Field } from "./entities.js";
import type { Operator } from "./predicate.js";

// Sources write times as text with any offset, so the index on values has them in the order of their wall clocks. That
// is less than a day away from their true order, and so the index still serves if it is read with a margin.

export const MARGIN_DAYS = 2;

/** Reads a time, or a date as its midnight in UTC. */
export function instantIn(value: unknown): Micros | undefined {
  return typeof value === "string" ? (parseTime(value) ?? parseTime(`${value}T00:00:00Z`)) : undefined;
}

/** Gives the key under which a time would sort if it were written in UTC. Other values keep their key. */
export function keyInUtc(key: string): string {
  const instant = key.startsWith("s") ? parseTime(key.slice(1)) : undefined;
  return instant === undefined ? key : sortKey(formatTime(instant).slice(0, -1));
}

/** Gives the key of the date some days after that of a time's key. Other keys stay as they are. */
export function keyDaysLater(key: string, days: number): string {
  const midnight = key.startsWith("s") ? instantIn(key.slice(1, 11)) : undefined;
  return midnight === undefined ? key : sortKey(formatTime(midnight + days * DAY).slice(0, 10));
}

/** Gives the test for comparing a field of written times with an instant. */
export function timeTest(field: Field, op: Operator, instant: unknown): KeyTest {
  if (typeof instant !== "number" || op === "neq") return anyValueTest(field);
  const bound = (days: number): string => keyDaysLater(sortKey(formatTime(instant)), days);
  const [from, to] = [op.startsWith("lt") ? "s" : bound(-1), op.startsWith("gt") ? "t" : bound(MARGIN_DAYS)];
  return keyTest(field, [], [(key) => sql`${key} >= ${from} AND ${key} < ${to}`]);
}
