import type { View } from "../../access/view.js";
import { texts } from "../../db/sql.js";
import { SensusError } from "../../protocol/errors.js";
import type { EntityRef } from "../../protocol/observation.js";
import { plainRef } from "../../protocol/refs.js";
import { distinct } from "../../util/collections.js";
import { quote } from "../../util/errors.js";
import { SLOT } from "../claim.js";
import { withoutAliases } from "./aliases.js";
import { type KeyTest, subjectsPassing, textTest, valueTest } from "./candidates.js";
import { type Field, fieldPath, readFields, readNamedFields } from "./entities.js";
import { byRef, isKnown, type Subject, subjectsAt, subjectsByRef, subjectsWithId } from "./subjects.js";

const LABELS: readonly Field[] = [
  { slot: SLOT.name, name: "" },
  { slot: SLOT.attribute, name: "key" },
];
const MATCHES_SHOWN = 5;

async function labelled(
  view: View,
  testFor: (field: Field) => KeyTest,
  accepts: (label: string) => boolean,
): Promise<Subject[]> {
  const candidates = distinct((await Promise.all(LABELS.map((field) => subjectsPassing(view, testFor(field))))).flat());
  if (candidates.length === 0) return [];
  const fieldsOf = await readNamedFields(view, candidates, LABELS);
  const labelsOf = (subjectId: number): unknown[] => LABELS.map((field) => fieldsOf(subjectId).value(fieldPath(field)));
  const matches = candidates.filter((subjectId) =>
    labelsOf(subjectId).some((label) => typeof label === "string" && accepts(label)),
  );
  return subjectsAt(view, matches);
}

/** Finds an item through any name that its group has had, since the item's stored key may use an older or newer one. */
async function subjectsNumbered(view: View, text: string): Promise<Subject[]> {
  const key = view.pack.splitItemKey(text);
  if (!key) return [];
  const groups = await withoutAliases(view, await subjectsWithId(view, texts([key.groupAlias])));
  return subjectsWithId(view, texts(groups.map(({ id }) => id + key.suffix)));
}

/**
 * Finds the subjects that a text names. An id or alias wins over a name or key, and the exact spelling over another
 * case.
 */
async function subjectsCalled(view: View, text: string): Promise<Subject[]> {
  const byId = await withoutAliases(view, await subjectsWithId(view, texts([text])));
  if (byId.length > 0) return byId;
  const exact = await labelled(
    view,
    (field) => valueTest(field, [text]),
    (label) => label === text,
  );
  if (exact.length > 0) return exact;
  const numbered = await subjectsNumbered(view, text);
  if (numbered.length > 0) return numbered;
  return labelled(
    view,
    (field) => textTest(field, text),
    (label) => label.toLowerCase() === text.toLowerCase(),
  );
}

/** Finds the one subject that a ref or a name means to this reader. It throws if the name is ambiguous. */
export async function findSubject(view: View, wanted: EntityRef | string): Promise<Subject | undefined> {
  if (typeof wanted !== "string")
    return (await withoutAliases(view, await subjectsByRef(view, [wanted], isKnown(view))))[0];
  const all = await subjectsCalled(view, wanted);
  if (all.length <= 1) return all[0];
  const fieldsOf = await readFields(
    view,
    all.map(({ subjectId }) => subjectId),
    SLOT.lifecycle,
    SLOT.lifecycle,
  );
  // If all the matches but one are deleted, the name means that one.
  const standing = all.filter(({ subjectId }) => !fieldsOf(subjectId).deleted);
  if (standing.length === 1) return standing[0];
  const matches = all.sort(byRef).slice(0, MATCHES_SHOWN).map(plainRef);
  const listed = matches.map(({ type, id }) => `${type} ${quote(id)}`).join(", ");
  throw new SensusError(
    "INVALID_ARGUMENT",
    `${quote(wanted)} matches ${all.length} entities: ${listed}${all.length > matches.length ? " and more" : ""}. Pass {"type","id"} for the one that you mean.`,
    { details: { matches } },
  );
}

export function unknownSubject(wanted: EntityRef | string, when = ""): SensusError {
  const what =
    typeof wanted === "string" ? `has the id, name or key ${quote(wanted)}` : `is ${wanted.type} ${quote(wanted.id)}`;
  return new SensusError("NOT_FOUND", `No entity that you may see ${what}${when}. Search names with query's text.`);
}

export async function requireSubject(view: View, wanted: EntityRef | string): Promise<Subject> {
  const subject = await findSubject(view, wanted);
  if (!subject) throw unknownSubject(wanted);
  return subject;
}
