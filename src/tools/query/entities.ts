import { SLOT } from "../../projections/claim.js";
import { readFieldsWithStates } from "../../projections/read/derived.js";
import { parseField } from "../../projections/read/entities.js";
import { searchEntities, searchKey } from "../../projections/read/search.js";
import type { EntityItem, QueryAnswer } from "../../protocol/answers/query.js";
import type { Key } from "../../util/collections.js";
import type { SectionContent } from "../page.js";
import { textKey } from "../page.js";
import { briefEntity, Citations, describingClaims, valuesIn } from "../present/entity.js";
import type { ToolContext } from "../tool.js";
import { checked, type Fields, type Question } from "./question.js";

const FIELDS: Fields = {
  has: (field) => field === "id" || parseField(field) !== undefined,
  names: "id, name, lifecycle, updated_at, attributes.<key> or state.<field>",
};

export async function queryEntities(
  { view, page, now }: ToolContext<QueryAnswer>,
  question: Question,
  after: Key | undefined,
): Promise<SectionContent<EntityItem>> {
  const { order_by: order, ...search } = checked(question, FIELDS, now);
  const slice = await page.take(searchEntities(view, { ...search, order }, textKey(after), page.limit + 1), searchKey);
  const subjectIds = slice.items.map(({ subjectId }) => subjectId);
  const fieldsOf = await readFieldsWithStates(view, subjectIds);
  const citations = await Citations.of(
    view,
    subjectIds.flatMap((subjectId) => describingClaims(fieldsOf(subjectId)).slice(0, 1)),
  );
  return slice.show((match): EntityItem => {
    const fields = fieldsOf(match.subjectId);
    const state = valuesIn(fields, SLOT.state);
    return {
      ...briefEntity(match, fields, citations),
      state: state.length > 0 ? Object.fromEntries(state) : undefined,
    };
  });
}
