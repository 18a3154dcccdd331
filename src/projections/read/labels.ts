import type { View } from "../../access/view.js";
import { raw } from "../../db/sql.js";
import type { EntityRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { SLOT } from "../claim.js";
import type { Field } from "./entities.js";
import { fieldPath, readNamedFields } from "./entities.js";
import type { Subject } from "./subjects.js";
import { subjectsByRef } from "./subjects.js";

const LABEL_FIELDS: readonly Field[] = [
  { slot: SLOT.name, name: "" },
  { slot: SLOT.attribute, name: "key" },
];

/** What people call a subject, as far as this reader may see. */
export interface Label {
  /** Such as `acme/api!3812` or `@ana`. */
  key: string | undefined;
  name: string | undefined;
  /** The key, or else the name, or else the id. An owner goes by its name first, since its key is mostly a slug. */
  text: string;
}

/** What an answer puts beside a ref: the label's text, unless that only repeats the id. */
export function keyBeside({ id }: EntityRef, { text }: Label): string | undefined {
  return text === id ? undefined : text;
}

export type LabelOf = (ref: EntityRef) => Label;

/** Gives the `keyBeside` of any of these refs. */
export async function readKeys(
  view: View,
  refs: readonly (EntityRef | Subject)[],
): Promise<(ref: EntityRef) => string | undefined> {
  const labelOf = await readLabels(view, refs);
  return (ref) => keyBeside(ref, labelOf(ref));
}

/** Gives the label of any of these refs. A ref that the reader knows nothing more of goes by its id. */
export async function readLabels(view: View, refs: readonly (EntityRef | Subject)[]): Promise<LabelOf> {
  const unique = [...new Map(refs.map((ref) => [refKey(ref), ref])).values()];
  const [known, unknown] = [unique.filter((ref) => "subjectId" in ref), unique.filter((ref) => !("subjectId" in ref))];
  const subjects = [...known, ...(unknown.length > 0 ? await subjectsByRef(view, unknown, raw("TRUE")) : [])];
  const ids = new Map(subjects.map((subject) => [refKey(subject), subject.subjectId]));
  const fieldsOf = ids.size > 0 ? await readNamedFields(view, [...ids.values()], LABEL_FIELDS) : undefined;
  return (ref) => {
    const fields = fieldsOf?.(ids.get(refKey(ref)) ?? 0);
    const [name, key] = LABEL_FIELDS.map((field) => fields?.value(fieldPath(field))).map((value) =>
      typeof value === "string" && value ? value : undefined,
    );
    return { key, name, text: (ref.type === view.pack.hierarchy.ownerType ? (name ?? key) : (key ?? name)) ?? ref.id };
  };
}
