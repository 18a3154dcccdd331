import { z } from "zod";
import { VERSION } from "../runtime/version.js";
import { TOOLS } from "../tools/index.js";
import type { JsonObject } from "../util/json.js";
import { REPLIES } from "./replies.js";
import { ROUTES, type Route } from "./routes.js";

const TOOL_ROUTE = "/v1/tools/:id";

function requestSchemaOf(schema: z.ZodType): object {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

/** A later version may add fields to a reply, so the document must not tell a client to refuse those it does not know. */
function replySchemaOf(schema: z.ZodType): object {
  const { $schema, ...rest } = z.toJSONSchema(schema, {
    override({ jsonSchema }) {
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return rest;
}

function asJson(schema: object): JsonObject {
  return { content: { "application/json": { schema } } };
}

function operation(
  { summary, role, status = 200, isBodyOptional, takesMembers, reply }: Route,
  path: string,
  body: object | undefined,
): JsonObject {
  const text = { type: "string" };
  return {
    summary,
    description: `Needs the ${role} role.`,
    parameters: [
      ...(path.includes("{id}") ? [{ name: "id", in: "path", required: true, schema: text }] : []),
      ...(takesMembers ? [{ name: "Sensus-Sync-Id", in: "header", schema: text }] : []),
    ],
    requestBody: body && { required: !isBodyOptional, ...asJson(body) },
    responses: {
      [status]: { description: "Success", ...asJson(replySchemaOf(reply)) },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

/** Makes the document from the routes and the tools, with the schemas of their bodies and replies. */
export function openApiDocument(): JsonObject {
  const paths: Record<string, JsonObject> = {};
  const add = (route: Route, path: string, body: object | undefined): void => {
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route, path, body) };
  };
  for (const route of ROUTES) {
    if (route.path !== TOOL_ROUTE)
      add(route, route.path.replace(/:id|\*/, "{id}"), route.body && requestSchemaOf(route.body));
    else
      for (const { name, description, inputSchema, output } of TOOLS)
        add({ ...route, summary: description, reply: output }, route.path.replace(":id", name), inputSchema);
  }
  return {
    openapi: "3.1.0",
    info: { title: "Sensus", version: VERSION },
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: {
        Error: { description: "The message names the field and the mend", ...asJson(replySchemaOf(REPLIES.error)) },
      },
    },
  };
}
