import { fileURLToPath } from "node:url";
import files from "@fastify/static";
import type { FastifyInstance } from "fastify";

const ROOT = fileURLToPath(new URL("../../dist/console", import.meta.url));

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((kind) => `${kind} 'none'`),
    "require-trusted-types-for 'script'",
  ].join("; "),
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Only files. What the console shows comes through the API, as the one who is signed in. */
export async function consoleRoutes(app: FastifyInstance): Promise<void> {
  await app.register(files, { root: `${ROOT}/assets`, serve: false });
  const options = { config: { isRoutine: true, isOpen: true } };
  app.get("/", options, (_request, reply) => reply.headers(HEADERS).sendFile("index.html", ROOT));
  // Their names change with their content.
  app.get<{ Params: { file: string } }>("/assets/:file", options, ({ params: { file } }, reply) =>
    /^\w[\w.-]{0,99}$/.test(file)
      ? reply.headers(HEADERS).sendFile(file, { maxAge: "365d", immutable: true })
      : reply.callNotFound(),
  );
}
