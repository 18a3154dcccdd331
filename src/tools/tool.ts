import { z } from "zod";
import type { View } from "../access/view.js";
import { parse } from "../protocol/schema.js";
import { isObject, type JsonObject } from "../util/json.js";
import type { Micros } from "../util/time.js";
import { pagingArguments } from "./arguments.js";
import type { AnswerDraft, Page } from "./page.js";

export interface ToolContext {
  view: View;
  now: Micros;
  page: Page;
}

export type Paging = z.output<z.ZodObject<typeof pagingArguments>>;

export interface PropertySchema {
  type?: string;
  description?: string;
  enum?: string[];
  default?: unknown;
  items?: PropertySchema;
  anyOf?: PropertySchema[];
}

export interface InputSchema {
  type: "object";
  properties: Record<string, PropertySchema>;
  required?: string[];
}

interface ToolDefinition<Shape extends z.ZodRawShape> {
  name: string;
  /** The first sentence doubles as the command's summary. */
  description: string;
  input: Shape;
  /** The argument that the command takes without a flag. */
  positional: keyof Shape & string;
  /** Later pages keep the first page's time and watermark. */
  pinsWatermark?: boolean;
  answer(context: ToolContext, args: z.output<z.ZodObject<Shape>>): Promise<AnswerDraft>;
}

/** A tool as the doors see it: MCP, HTTP and the commands all go through this. */
export interface Tool
  extends Pick<ToolDefinition<z.ZodRawShape>, "name" | "description" | "positional" | "pinsWatermark"> {
  inputSchema: InputSchema;
  prepare(input: unknown): { args: JsonObject & Paging; answer(context: ToolContext): Promise<AnswerDraft> };
}

function inputSchemaOf(schema: z.ZodType): InputSchema {
  const { $schema, ...jsonSchema } = z.toJSONSchema(schema, {
    io: "input",
    override({ jsonSchema: part }) {
      // Limits that no agent comes near cost it tokens in every conversation.
      if ((part.maxItems ?? 0) > 100) delete part.maxItems;
    },
  });
  return jsonSchema as InputSchema;
}

/** Hosts send null for what was left out, and often JSON as text where the schema wants an object, list or number. */
function untangle(input: unknown, { properties }: InputSchema): unknown {
  if (!isObject(input)) return input ?? {};
  const members = Object.entries(input).filter(([, value]) => value !== null);
  return Object.fromEntries(
    members.map(([key, value]) => {
      const property = properties[key];
      if (typeof value !== "string" || !property || property.type === "string") return [key, value];
      if (property.anyOf && !value.trimStart().startsWith("{")) return [key, value];
      try {
        return [key, JSON.parse(value)];
      } catch {
        return [key, value];
      }
    }),
  );
}

export function defineTool<Shape extends z.ZodRawShape>({ input, answer, ...about }: ToolDefinition<Shape>): Tool {
  const schema: z.ZodType = z.strictObject({ ...input, ...pagingArguments });
  const inputSchema = inputSchemaOf(schema);
  return {
    ...about,
    inputSchema,
    prepare(raw) {
      const args = parse(schema, untangle(raw, inputSchema)) as z.output<z.ZodObject<Shape>> & Paging;
      return { args, answer: (context) => answer(context, args) };
    },
  };
}
