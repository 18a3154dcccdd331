import { type Command, InvalidArgumentError, Option } from "commander";
import { SensusError } from "../protocol/errors.js";
import { LIMITS } from "../protocol/limits.js";
import { newRequestId } from "../protocol/refs.js";
import { reportError } from "../runtime/report.js";
import { TOOLS } from "../tools/index.js";
import type { PropertySchema, Tool } from "../tools/tool.js";
import type { JsonObject } from "../util/json.js";
import { withRuntime } from "./local.js";

import { print, printJson } from "./terminal.js";

const COMPARISONS: Record<string, string> = { "=": "eq", "!=": "neq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte" };

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Reads a `--where` clause: `field=value`, another comparison, or a field alone, which must exist, or after `no:` must not. */
function clause(text: string): JsonObject {
  const [, field, sign = "", value = ""] = /^(.+?)\s*(!=|>=|<=|=|>|<)\s*(.*)$/s.exec(text) ?? [];
  if (field === undefined) return { field: text.replace(/^no:/, ""), op: "exists", value: !text.startsWith("no:") };
  // Ids and names are always text, even when they look like numbers.
  return { field, op: COMPARISONS[sign], value: /^(subject\.)?(id|name)$/.test(field) ? value : jsonOrText(value) };
}

/** These short forms save typing JSON on a command line. JSON itself always works too. */
const SHORT_FORMS: Record<string, { help: string; read(text: string): unknown }> = {
  where: {
    help: "field=value (or != > >= < <=), a field that must exist, or no:field; repeatable",
    read: (text) => [clause(text)],
  },
  order_by: {
    help: "field, or field:desc",
    read: (text) => ({ field: text.replace(/:(asc|desc)$/, ""), direction: text.endsWith(":desc") ? "desc" : "asc" }),
  },
  expand: {
    help: "incoming, outgoing or both; or JSON with direction, relations, max_depth and max_nodes",
    read: (direction) => ({ direction }),
  },
};

function readFlag(key: string, property: PropertySchema, text: string, earlier: unknown): unknown {
  const isList = property.type === "array";
  if (!isList && property.type !== "object") return text;
  const isJson = /^\s*[[{]/.test(text);
  const value = isJson ? jsonOrText(text) : (SHORT_FORMS[key]?.read(text) ?? (isList ? text.split(",") : text));
  if (isJson && value === text) throw new InvalidArgumentError("It is not valid JSON.");
  return isList ? [earlier ?? [], value].flat() : value;
}

function optionFor(key: string, property: PropertySchema): Option {
  const choices = property.enum ?? property.items?.enum;
  const help = [
    SHORT_FORMS[key]?.help ?? property.description,
    choices?.join(", "),
    property.default === undefined ? undefined : `default ${property.default}`,
  ];
  // A switch may still be given a value, so a word after it is read as that value.
  const operand = property.type === "boolean" ? "[value]" : "<value>";
  return new Option(`--${key.replaceAll("_", "-")} ${operand}`, help.filter(Boolean).join("; ")).argParser(
    (text, earlier) => readFlag(key, property, text, earlier),
  );
}

async function run(tool: Tool, args: JsonObject, json: boolean): Promise<void> {
  // The budget protects an agent's context window. A person at a terminal has none, and so gets the largest budget.
  const budget = json ? {} : { max_tokens: LIMITS.maxTokens };
  const requestId = newRequestId();
  try {
    const answer = await withRuntime(
      (runtime, caller) => runtime.callTool(caller, tool.name, { ...budget, ...args }, requestId),
      { intent: "read" },
    );
    if (json) printJson(answer);
    else print((await import("./render.js")).renderAnswer(tool.name, answer));
  } catch (error) {
    if (!json || !(error instanceof SensusError)) throw error;
    printJson({ error: reportError(error, requestId).error });
    process.exitCode = 1;
  }
}

/** Adds one command for each tool, with flags made from the tool's own schema. */
export function addToolCommands(program: Command): void {
  for (const tool of TOOLS) {
    const { properties } = tool.inputSchema;
    const options = Object.entries(properties).map(([key, property]) => [key, optionFor(key, property)] as const);
    const command = program
      .command(tool.name)
      .summary(tool.description.split(". ")[0]?.replace(/\.$/, "") ?? "")
      .description(tool.description)
      .argument(`[${tool.positional}]`, `the same as --${tool.positional}, or all the arguments as one JSON object`);
    if (tool.name.includes("_")) command.alias(tool.name.replaceAll("_", "-"));
    for (const [, option] of options) command.addOption(option);
    command
      .option("--json", "print the answer as an agent gets it")
      .action((positional: string | undefined, flags: JsonObject) => {
        const flagged = options.flatMap(([key, option]) =>
          option.attributeName() in flags ? [[key, flags[option.attributeName()]]] : [],
        );
        return run(tool, { ...readPositional(tool, positional), ...Object.fromEntries(flagged) }, Boolean(flags.json));
      });
  }
}

function readPositional(tool: Tool, text: string | undefined): JsonObject {
  if (text === undefined) return {};
  if (tool.name === "inspect" && /^sig_[0-9a-f]{16}$/.test(text)) return { signal_id: text };
  const value = text.trimStart().startsWith("{") ? jsonOrText(text) : text;
  const isAllArguments =
    typeof value === "object" &&
    Object.keys(value ?? {}).every((key) => Object.hasOwn(tool.inputSchema.properties, key));
  return isAllArguments ? (value as JsonObject) : { [tool.positional]: value };
}
