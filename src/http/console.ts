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

/**
 * Serves the console's static files, which need no credential. The console gets all data through the API, as the
 * signed-in user.
 */
export async function consoleRoutes(app: FastifyInstance): Promise<void> {
  await app.register(files, { root: `${ROOT}/assets`, serve: false });
  const options = { config: { isRoutine: true, isOpen: true } };
  app.get("/", options, (_request, reply) => reply.headers(HEADERS).sendFile("index.html", ROOT));
  // An asset's name changes with its content, so it may be cached for good.
  app.get<{ Params: { file: string } }>("/assets/:file", options, ({ params: { file } }, reply) =>
    /^\w[\w.-]{0,99}$/.test(file)
      ? reply.headers(HEADERS).sendFile(file, { maxAge: "365d", immutable: true })
      : reply.callNotFound(),
  );
}
