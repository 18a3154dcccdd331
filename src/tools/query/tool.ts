import { z } from "zod";
import { PACK } from "../../packs/index.js";
import { OPERATORS } from "../../projections/read/predicate.js";
import type { QueryAnswer } from "../../protocol/answers/query.js";
import { queryAnswerSchema } from "../../protocol/answers/query.js";
import { LIMITS } from "../../protocol/limits.js";
import { idText, nameText } from "../../protocol/schema.js";
import { distinct } from "../../util/collections.js";
import { entityArgument } from "../arguments.js";
import type { Section } from "../page.js";
import { findListed } from "../scope.js";
import { defineTool, type ToolContext } from "../tool.js";
import { entities } from "./entities.js";
import { GroupCounter, groupKey } from "./groups.js";
import { type Question, type Resource, refuse } from "./question.js";
import { signals } from "./signals.js";
import { sources } from "./sources.js";
import { vocabulary } from "./vocabulary.js";

/**
 * The types of "any value" are spelt out, because some hosts refuse a schema that has no `type`, or a list of types.
 */
const ANY_VALUE = {
  anyOf: [
    { type: "string" },
    { type: "number" },
    { type: "boolean" },
    { type: "array", items: { anyOf: [{ type: "string", minLength: 0 }, { type: "number" }] } },
  ],
};

const RESOURCES = { entity: entities, signal: signals, source: sources, vocabulary };

/** No subject has this id, so nothing lies in it. */
const UNKNOWN_SCOPE = 0;

/** One field is often given without the list around it. */
function fieldList(most: number): z.ZodType<string[]> {
  return z.preprocess((given) => (typeof given === "string" ? [given] : given), z.array(idText).max(most));
}

interface Result {
  total?: number;
  sections: Section[];
  isEmpty: boolean;
}

async function listed({ page }: ToolContext<QueryAnswer>, resource: Resource): Promise<Result> {
  const sections = await page.section("items", resource.list);
  return { sections, isEmpty: page.isFirst && sections[0]?.entries.length === 0 };
}

async function counted(
  { page }: ToolContext<QueryAnswer>,
  resource: Resource,
  { group_by, order_by }: Question,
): Promise<Result> {
  if (group_by && order_by && order_by.field !== "count")
    refuse(["order_by", "field"], 'must be "count" with group_by; leave order_by out for the largest group first');
  const tally = new GroupCounter(group_by ?? []);
  await resource.count(tally);
  const sections = group_by
    ? await page.section("groups", (after) =>
        page.slice(tally.groups, (group) => groupKey(group, order_by?.direction ?? "desc"), after).show(),
      )
    : [];
  return { total: tally.total, sections, isEmpty: tally.total === 0 };
}

export const query = defineTool({
  name: "query",
  description:
    "List, count or group entities, Signals, sources or the vocabulary in use. " +
    `${PACK.wording.entities} ` +
    "Signal fields: status, severity, type, rule_id, subject.id, opened_at.",
  positional: "resource",
  input: {
    resource: z.enum(["entity", "signal", "source", "vocabulary"]),
    type: nameText.optional().describe("Entity or Signal type"),
    text: idText.optional().describe("Search in names and keys"),
    scope: entityArgument.optional().describe("Only this team or repository and what is in it"),
    where: z
      .array(
        z.strictObject({
          field: idText,
          op: z.enum(OPERATORS),
          value: z.unknown().meta(ANY_VALUE).optional(),
        }),
      )
      .max(LIMITS.whereClauses)
      .optional()
      .describe('All must hold. Has none: exists false. In the last week: gte "7d"'),
    order_by: z.strictObject({ field: idText, direction: z.enum(["asc", "desc"]).default("asc") }).optional(),
    fields: fieldList(LIMITS.rowFields).optional().describe("Short rows: the key and only these. Prefer it"),
    count: z.boolean().optional().describe("Only the total"),
    group_by: fieldList(LIMITS.queryGroupFields).optional().describe("Counts by these fields"),
  },
  output: queryAnswerSchema,

  async answer(context, { resource: name, scope, where = [], count, group_by, ...rest }) {
    const listing = scope === undefined ? undefined : await findListed(context.view, scope);
    const question: Question = {
      ...rest,
      where,
      group_by: group_by?.length ? distinct(group_by) : undefined,
      scope: listing && (listing.found?.subjectId ?? UNKNOWN_SCOPE),
    };
    const isCount = count || question.group_by !== undefined;
    if (!isCount && question.fields && name !== "entity") refuse(["fields"], "is only for entities; leave it out");
    // A count has no rows to order or to fill.
    const resource = await RESOURCES[name](
      context,
      isCount ? { ...question, order_by: undefined, fields: undefined } : question,
    );
    const { total, sections, isEmpty } = await (isCount
      ? counted(context, resource, question)
      : listed(context, resource));
    const note = listing?.caveat.note ?? (await resource.note(isEmpty));
    return { head: { resource: name, total, note }, sections };
  },
});
