import { z } from "zod";
import { OPERATORS } from "../../projections/read/predicate.js";
import type { QueryAnswer } from "../../protocol/answers/query.js";
import { queryAnswerSchema } from "../../protocol/answers/query.js";
import { LIMITS } from "../../protocol/limits.js";
import { idText, nameText } from "../../protocol/schema.js";
import { entityArgument } from "../arguments.js";
import type { SectionContent } from "../page.js";
import { readScope } from "../scope.js";
import { defineTool } from "../tool.js";
import { queryEntities } from "./entities.js";
import { querySignals } from "./signals.js";
import { querySources } from "./sources.js";
import { queryVocabulary } from "./vocabulary.js";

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

const RESOURCES = { entity: queryEntities, signal: querySignals, source: querySources, vocabulary: queryVocabulary };

export const query = defineTool({
  name: "query",
  description:
    "List entities, Signals, sources or the vocabulary in use. Ask for vocabulary before guessing a type, field, event, metric " +
    "or relation. Entity fields: id, name, lifecycle, updated_at, attributes.<key>, state.<field>. Signal fields: " +
    "status, severity, type, rule_id, subject.type, subject.id, opened_at, updated_at.",
  positional: "resource",
  input: {
    resource: z.enum(["entity", "signal", "source", "vocabulary"]),
    type: nameText.optional().describe("Entity or Signal type"),
    text: idText.optional().describe("Search in names"),
    scope: entityArgument.optional().describe("Only this entity and what it owns or contains"),
    where: z
      .array(
        z.strictObject({
          field: idText,
          op: z.enum(OPERATORS),
          value: z.unknown().meta(ANY_VALUE).optional(),
        }),
      )
      .max(LIMITS.whereClauses)
      .optional(),
    order_by: z.strictObject({ field: idText, direction: z.enum(["asc", "desc"]).default("asc") }).optional(),
  },
  output: queryAnswerSchema,

  async answer(context, { resource, scope, where = [], ...rest }) {
    const { within, caveat } = await readScope(context.view, scope);
    const sections = await context.page.section(
      "items",
      (after): Promise<SectionContent<NonNullable<QueryAnswer["items"]>[number]>> =>
        RESOURCES[resource](context, { ...rest, where, within }, after),
    );
    return { head: { resource, ...caveat }, sections };
  },
});
