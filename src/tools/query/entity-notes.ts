import type { View } from "../../access/view.js";
import { SLOT } from "../../projections/claim.js";
import type { Clause, Selection } from "../../projections/read/clause.js";
import { fieldPath } from "../../projections/read/entities.js";
import { FieldReader, holdsInstant, holdsRefs } from "../../projections/read/field-reader.js";
import { readLabels } from "../../projections/read/labels.js";
import { searchEntities } from "../../projections/read/search.js";
import type { Subject } from "../../projections/read/subjects.js";
import { claimedValues, readTypes } from "../../projections/read/vocabulary.js";
import type { EntityRef } from "../../protocol/observation.js";
import { distinct } from "../../util/collections.js";
import { quote } from "../../util/errors.js";
import { suggestion, unknownNote, unknownValueNote } from "../unknown.js";
import { type EntityQuestion, fieldPathsOf, type NamedField } from "./entity-question.js";
import { operandsOf } from "./question.js";

// An answer is most often empty because a name in the question was guessed wrong. These notes say which one. Each asks
// whether anything at all passes one part of the question, whatever the scope and the other parts.

/** Suggestions are picked from about this many entities or values. */
const SAMPLE = 200;

async function sampleOf(view: View, selection: Selection, wanted: number): Promise<Subject[]> {
  for await (const chunk of searchEntities(view, selection, undefined, wanted)) if (chunk.length > 0) return chunk;
  return [];
}

async function hasAny(view: View, type: string | undefined, where: Clause[]): Promise<boolean> {
  return (await sampleOf(view, { type, where }, 1)).length > 0;
}

export async function noteOnType(view: View, type: string | undefined): Promise<string | undefined> {
  if (type === undefined || (await readTypes(view, { type })).length > 0) return undefined;
  return unknownNote("type", type, await readTypes(view));
}

async function noteOnField(view: View, type: string | undefined, { field }: NamedField): Promise<string | undefined> {
  if (field.kind !== "claimed" || field.claim.name === "") return undefined;
  const path = fieldPath(field.claim);
  const others = async (): Promise<string[]> => (await fieldPathsOf(view)).filter((other) => other !== path);
  if ((await claimedValues(view, field.claim, 1)).length === 0) return unknownNote("field", path, await others());
  if (type === undefined || (await hasAny(view, type, [{ field, op: "exists" }]))) return undefined;
  return `Nothing of the type ${quote(type)} that you may see has the field ${quote(path)}.${suggestion(path, await others())}`;
}

/** A state that is worked out is missing everywhere if the events that begin it are not sent. */
async function noteOnDerived(view: View, { name, field }: NamedField): Promise<string | undefined> {
  if (field.kind !== "derived") return undefined;
  const { begins } = field.state.story;
  const sent = await Promise.all(begins.map((event) => claimedValues(view, { slot: SLOT.event, name: event }, 1)));
  if (sent.flat().length > 0) return undefined;
  return `${unknownNote("field", name, [])} It is worked out from events, and none is ${begins.join(" or ")}.`;
}

/** What people call the entities of the types that a field leads to. */
async function labelsInUse(view: View, { field }: Clause): Promise<string[]> {
  const having = await sampleOf(view, { where: [{ field, op: "exists" }] }, SAMPLE);
  const read = await new FieldReader(view).values(field, having);
  const refs = having.flatMap((subject) => read(subject) as EntityRef[]);
  const types = distinct(refs.map(({ type }) => type));
  const peers = await Promise.all(types.map((type) => sampleOf(view, { type, where: [] }, 5 * SAMPLE)));
  const all = [...refs, ...peers.flat()];
  const labelOf = await readLabels(view, all);
  return all.map((ref) => labelOf(ref).text);
}

/** Gives the values that a clause could have named, or undefined if it names one that is right though nothing has it. */
async function otherValues(view: View, clause: Clause): Promise<unknown[] | undefined> {
  const { field, meant } = clause;
  if (holdsRefs(field))
    return meant?.some(({ subjects }) => subjects.length > 0) ? undefined : labelsInUse(view, clause);
  if (field.kind === "ref") return field.part === "type" ? readTypes(view) : undefined;
  if (field.kind === "claimed" && field.claim.slot !== SLOT.lifecycle)
    return (await claimedValues(view, field.claim, SAMPLE)).flat();
  const fixed: readonly unknown[] = field.kind === "derived" ? field.state.values : ["active", "archived", "deleted"];
  return operandsOf(clause).some((operand) => fixed.includes(operand)) ? undefined : [...fixed];
}

async function noteOnValue(
  view: View,
  type: string | undefined,
  clause: Clause & NamedField,
): Promise<string | undefined> {
  const { name, field, op, comparesTimes } = clause;
  if (!["eq", "in", "contains"].includes(op) || comparesTimes || holdsInstant(field)) return undefined;
  const others = await otherValues(view, clause);
  if (!others || (await hasAny(view, type, [clause]))) return undefined;
  return unknownValueNote(name, clause.value, others, type);
}

/** Explains an empty answer, if a type, field or value in the question is one that nothing has. */
export async function noteOnEmpty(view: View, { type, where }: EntityQuestion): Promise<string | undefined> {
  let note = await noteOnType(view, type);
  for (const clause of where) {
    // What lacks a field is not found because all have it.
    if (clause.op === "exists" && clause.value === false) continue;
    note ??=
      (await noteOnField(view, type, clause)) ??
      (await noteOnDerived(view, clause)) ??
      (await noteOnValue(view, type, clause));
  }
  return note;
}

/**
 * A field that nothing has also misleads in an answer that is not empty: everything lacks it, or falls in one group.
 * Finding that out takes one look at an index for each.
 */
export async function noteOnUnused(view: View, { where, order, shown }: EntityQuestion): Promise<string | undefined> {
  const lacked = where.filter(({ op, value }) => op === "exists" && value === false);
  let note: string | undefined;
  for (const named of [...lacked, ...shown, ...(order ? [order] : [])])
    note ??= (await noteOnField(view, undefined, named)) ?? (await noteOnDerived(view, named));
  return note;
}
