import { z } from "zod";
import type { View } from "../access/view.js";
import type { ToolAnswers, ToolName } from "../protocol/answers/index.js";
import { LIMITS } from "../protocol/limits.js";
import { parse } from "../protocol/schema.js";
import { isObject, type JsonObject } from "../util/json.js";
import type { Micros } from "../util/time.js";
import { pagingArguments } from "./arguments.js";
import type { Cursor } from "./cursor.js";
import { type AnswerDraft, Page } from "./page.js";

/** `Body` is the tool's answer, which decides what each section of the page may hold. */
export interface ToolContext<Body> {
  view: View;
  now: Micros;
  page: Page<Body>;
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

interface ToolDefinition<Name extends ToolName, Shape extends z.ZodRawShape> {
  name: Name;
  /** The first sentence doubles as the command's summary. */
  description: string;
  input: Shape;
  /** It types the answer and describes it in OpenAPI. Only the tests check answers against it. */
  output: z.ZodType<ToolAnswers[Name]>;
  /** The command takes this argument without a flag. */
  positional: keyof Shape & string;
  /** Later pages keep the first page's time and watermark. */
  pinsWatermark?: boolean;
  answer(
    context: ToolContext<ToolAnswers[Name]>,
    args: z.output<z.ZodObject<Shape>>,
  ): Promise<AnswerDraft<ToolAnswers[Name]>>;
}

/** MCP, HTTP and the commands all reach a tool through this. */
export interface Tool
  extends Pick<
    ToolDefinition<ToolName, z.ZodRawShape>,
    "name" | "description" | "output" | "positional" | "pinsWatermark"
  > {
  inputSchema: InputSchema;
  prepare(input: unknown): {
    args: JsonObject & Paging;
    answer(view: View, now: Micros, cursor: Cursor | undefined): Promise<AnswerDraft>;
  };
}

function inputSchemaOf(schema: z.ZodType): InputSchema {
  const { $schema, ...jsonSchema } = z.toJSONSchema(schema, {
    io: "input",
    override({ jsonSchema: part }) {
      // We leave out limits that no agent comes near, because the schema costs tokens in every conversation.
      if ((part.maxItems ?? 0) > 100) delete part.maxItems;
    },
  });
  return jsonSchema as InputSchema;
}

/** At these paths an empty text or a null is a value to compare with. */
const LITERAL_PATH = /^(where\.\d+\.value$|filters\.)/;

function isBlank(value: unknown): boolean {
  return value === null || value === undefined || value === "";
}

/** Drops nulls and empty texts at any depth. A list or an object that held nothing else is dropped with them. */
function withoutBlanks(value: unknown, path: string, depth = 0): unknown {
  if (LITERAL_PATH.test(path) || depth > LIMITS.nestingDepth) return value;
  if (typeof value !== "object" || value === null) return isBlank(value) ? undefined : value;
  const given = Object.entries(value);
  const kept = given
    .map(([key, member]) => [key, withoutBlanks(member, `${path}.${key}`, depth + 1)] as const)
    .filter(([, member]) => member !== undefined);
  if (given.length > 0 && path !== "filters" && kept.every(([, member]) => isBlank(member))) return undefined;
  return Array.isArray(value) ? kept.map(([, member]) => member) : Object.fromEntries(kept);
}

function fromJsonText(value: unknown, property: PropertySchema | undefined): unknown {
  if (typeof value !== "string" || !property || property.type === "string") return value;
  if (property.anyOf && !value.trimStart().startsWith("{")) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

/**
 * Undoes two habits of MCP hosts: they send null or "" for what was left out, and JSON as text where the schema wants
 * an object, list or number.
 */
function untangle(input: unknown, { properties, required = [] }: InputSchema): unknown {
  if (!isObject(input)) return input ?? {};
  const members = Object.entries(input).map(([key, given]) => {
    const value = fromJsonText(given, properties[key]);
    // A required window whose ends are both left out is still a window.
    return [key, withoutBlanks(value, key) ?? (required.includes(key) && isObject(value) ? {} : undefined)];
  });
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

export function defineTool<Name extends ToolName, Shape extends z.ZodRawShape>({
  input,
  answer,
  ...about
}: ToolDefinition<Name, Shape>): Tool {
  const schema: z.ZodType = z.strictObject({ ...input, ...pagingArguments });
  const inputSchema = inputSchemaOf(schema);
  return {
    ...about,
    inputSchema,
    prepare(raw) {
      const args = parse(schema, untangle(raw, inputSchema)) as z.output<z.ZodObject<Shape>> & Paging;
      return { args, answer: (view, now, cursor) => answer({ view, now, page: new Page(args.limit, cursor) }, args) };
    },
  };
}
