import type { View } from "../../access/view.js";
import { BoundRows, ints, lookUp, sql } from "../../db/sql.js";
import { newestFirst } from "../../log/facts.js";
import { RECONCILER } from "../../protocol/control.js";
import type { SourceRef } from "../../protocol/observation.js";
import { compareText, distinct, groupBy } from "../../util/collections.js";
import { CLAIM_COLUMNS, type Claim, claimedValue, rankClaims, SLOT, type Slot } from "../claim.js";

/** A field of an entity, under the name that `query` knows it by. */
export interface Field {
  slot: Slot;
  name: string;
}

export const NAME: Field = { slot: SLOT.name, name: "" };
/** What people call an entity, such as `acme/api!3812` or `@ana`. */
export const KEY: Field = { slot: SLOT.attribute, name: "key" };

const PLAIN_FIELDS = new Map<string, Slot>([
  ["updated_at", SLOT.seen],
  ["name", SLOT.name],
  ["lifecycle", SLOT.lifecycle],
]);
const FIELD_PREFIXES = new Map<string, Slot>([
  ["attributes.", SLOT.attribute],
  ["state.", SLOT.state],
]);
const PATH_BY_SLOT = new Map([...PLAIN_FIELDS, ...FIELD_PREFIXES].map(([path, slot]) => [slot, path]));

export function parseField(path: string): Field | undefined {
  const plain = PLAIN_FIELDS.get(path);
  if (plain !== undefined) return { slot: plain, name: "" };
  const prefix = path.slice(0, path.indexOf(".") + 1);
  const slot = FIELD_PREFIXES.get(prefix);
  return slot === undefined ? undefined : { slot, name: path.slice(prefix.length) };
}

export function fieldPath({ slot, name }: Field): string {
  return PATH_BY_SLOT.get(slot) + name;
}

/** Each source's latest claim on one field, the winner first. */
export type Ranking = [Claim, ...Claim[]];

/** One subject's fields, as resolved from the claims that one reader may see. */
export class EntityFields {
  private readonly rankings = new Map<string, Ranking>();

  /** The source's report that brought the entity back after a sync had deleted it, if there is one. */
  readonly returnedBy: Claim | undefined;

  /**
   * If `claims` has the `lifecycle` slot it must have `reported` too, since a later report cancels a sync's deletion.
   */
  constructor(view: View, claims: readonly Claim[]) {
    const isSweep = (source: SourceRef): boolean => source.system === RECONCILER.system;
    const sweeps = claims.filter(({ slot, policy }) => slot === SLOT.lifecycle && isSweep(view.policy(policy).source));
    const sweptAt = Math.max(...sweeps.map(({ pos }) => pos));
    // Even an absence after the deletion shows that a report came in between.
    const isReturn = ({ slot, pos }: Claim): boolean => slot === SLOT.reported && pos > sweptAt;
    this.returnedBy = sweeps.length > 0 ? claims.filter(isReturn).sort(newestFirst)[0] : undefined;

    const standing = claims.filter(
      (claim) => claim.slot !== SLOT.reported && !(this.returnedBy && sweeps.includes(claim)),
    );
    for (const [path, group] of groupBy(standing, fieldPath)) {
      const rankOf = group.length > 1 && path !== "updated_at" ? view.readSettings.rankFor(path) : undefined;
      // Until the entity is reported again, a sync's deletion outranks every source.
      this.rankings.set(path, rankClaims(view, group, rankOf && ((source) => (isSweep(source) ? -1 : rankOf(source)))));
    }
  }

  ranking(path: string): Ranking | undefined {
    return this.rankings.get(path);
  }

  value(path: string): unknown {
    const value = claimedValue(this.rankings.get(path)?.[0]);
    return path === "lifecycle" ? (value ?? "active") : value;
  }

  get exists(): boolean {
    return this.rankings.has("updated_at");
  }

  get deleted(): boolean {
    return this.value("lifecycle") === "deleted";
  }

  /** Returns the fields in these slots, ordered by slot and then by name. */
  inSlots(...slots: Slot[]): Ranking[] {
    const rankings = [...this.rankings.values()].filter(([winner]) => slots.includes(winner.slot));
    return rankings.sort(([a], [b]) => a.slot - b.slot || compareText(a.name, b.name));
  }
}

export type FieldsOf = (subjectId: number) => EntityFields;

export function assembleFields(view: View, claims: readonly Claim[]): FieldsOf {
  const bySubject = groupBy(claims, (claim) => claim.subjectId);
  const assembled = new Map(Array.from(bySubject, ([subjectId, own]) => [subjectId, new EntityFields(view, own)]));
  return (subjectId) => assembled.get(subjectId) ?? new EntityFields(view, []);
}

/** Reads the claims in the slots `from` to `to`, which form one range of the table's key. */
export async function readClaims(view: View, subjectIds: Iterable<number>, from: Slot, to: Slot): Promise<Claim[]> {
  const wanted = ints(new Set(subjectIds));
  if (wanted.rows.length === 0) return [];
  return view.all(sql`
    SELECT ${CLAIM_COLUMNS} FROM ${wanted} w
    ${lookUp("claims", "c", sql`${view.sees("c")} AND c.subject = w.value AND c.slot BETWEEN ${from} AND ${to}`)}`);
}

export async function readFields(view: View, subjectIds: Iterable<number>, from: Slot, to: Slot): Promise<FieldsOf> {
  return assembleFields(view, await readClaims(view, subjectIds, from, to === SLOT.lifecycle ? SLOT.reported : to));
}

export async function readNamedClaims(
  view: View,
  subjectIds: readonly number[],
  fields: readonly Field[],
): Promise<Claim[]> {
  const pairs = distinct(subjectIds).flatMap((subjectId) => fields.map(({ slot, name }) => [subjectId, slot, name]));
  const wanted = new BoundRows({ subject: "int", slot: "int", name: "text" }, pairs);
  return view.all(sql`
    SELECT ${CLAIM_COLUMNS} FROM ${wanted} w
    ${lookUp("claims", "c", sql`${view.sees("c")} AND c.subject = w.subject AND c.slot = w.slot AND c.name = w.name`)}`);
}

/** Reads only the named fields, so that many subjects can be tested without loading their other values. */
export async function readNamedFields(
  view: View,
  subjectIds: readonly number[],
  fields: readonly Field[],
): Promise<FieldsOf> {
  const needed = fields.flatMap((field): Field[] =>
    field.slot === SLOT.lifecycle ? [field, { slot: SLOT.reported, name: "" }] : [field],
  );
  return assembleFields(view, await readNamedClaims(view, subjectIds, needed));
}
