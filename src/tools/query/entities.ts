import { SLOT } from "../../projections/claim.js";
import { readFieldsWithStates } from "../../projections/read/derived.js";
import { KEY } from "../../projections/read/entities.js";
import { FieldReader } from "../../projections/read/field-reader.js";
import { allMatches } from "../../projections/read/matches.js";
import { searchEntities, searchKey } from "../../projections/read/search.js";
import type { Subject } from "../../projections/read/subjects.js";
import type { EntityItem, QueryAnswer } from "../../protocol/answers/query.js";
import { textKey } from "../page.js";
import { briefEntity, Citations, describingClaims, valuesIn } from "../present/entity.js";
import type { ToolContext } from "../tool.js";
import { noteOnEmpty, noteOnUnused } from "./entity-notes.js";
import { type NamedField, resolveQuestion } from "./entity-question.js";
import type { Question, Resource } from "./question.js";

type Show = (subject: Subject) => EntityItem;

async function wholeRows({ view }: FieldReader, subjects: readonly Subject[]): Promise<Show> {
  const subjectIds = subjects.map(({ subjectId }) => subjectId);
  const fieldsOf = await readFieldsWithStates(view, subjectIds);
  const citations = await Citations.of(
    view,
    subjectIds.flatMap((subjectId) => describingClaims(fieldsOf(subjectId)).slice(0, 1)),
  );
  return (subject) => {
    const fields = fieldsOf(subject.subjectId);
    const state = valuesIn(fields, SLOT.state);
    return {
      ...briefEntity(subject, fields, citations),
      state: state.length > 0 ? Object.fromEntries(state) : undefined,
    };
  };
}

/** Gives each subject's values of some fields, as an answer shows them. */
async function shownValues(
  reader: FieldReader,
  subjects: readonly Subject[],
  fields: readonly NamedField[],
): Promise<(subject: Subject) => unknown[]> {
  const columns: ((subject: Subject) => unknown)[] = [];
  // One after another, because several fields may share a read.
  for (const { field } of fields) columns.push(await reader.shown(field, subjects));
  return (subject) => columns.map((read) => read(subject));
}

async function leanRows(
  reader: FieldReader,
  subjects: readonly Subject[],
  asked: readonly NamedField[],
): Promise<Show> {
  const fields: NamedField[] = [{ name: "key", field: { kind: "claimed", claim: KEY } }, ...asked];
  const valuesOf = await shownValues(reader, subjects, fields);
  return (subject) => ({
    type: subject.type,
    id: subject.id,
    ...Object.fromEntries(valuesOf(subject).map((value, index) => [fields[index]?.name, value])),
  });
}

export async function entities({ view, page, now }: ToolContext<QueryAnswer>, asked: Question): Promise<Resource> {
  const question = await resolveQuestion(view, asked, now);
  const reader = new FieldReader(view);
  return {
    async list(after) {
      const matches = searchEntities(view, question, textKey(after), page.limit + 1, reader);
      const slice = await page.take(matches, searchKey);
      return slice.show(
        await (asked.fields ? leanRows(reader, slice.items, question.shown) : wholeRows(reader, slice.items)),
      );
    },
    async count(tally) {
      for await (const chunk of allMatches(reader, question)) {
        const valuesOf = await shownValues(reader, chunk, question.shown);
        for (const subject of chunk) tally.add(valuesOf(subject));
      }
    },
    note: (isEmpty) => (isEmpty ? noteOnEmpty : noteOnUnused)(view, question),
  };
}
