import { Transform } from "node:stream";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Admission } from "./admission.js";

/** A body of up to this size takes no more memory than a request's headers may, so it is read uncounted. */
const SMALL_BODY_BYTES = 16 * 1024;

/** Reads have an allowance for each tenant, apart from its writes, and requests with no caller share one. */
function allowanceOf(request: FastifyRequest): string {
  return request.routeOptions.config.allowanceOf?.(request) ?? `\0\0${request.caller?.tenant ?? ""}`;
}

/** Makes the bodies of every route, and of requests for no route, count against the limits while they are read. */
export function meterBodies(app: FastifyInstance, admission: Admission): void {
  app.addHook("preParsing", (request, reply, payload, done) => {
    const { "content-length": length = 0, "transfer-encoding": encoding } = request.headers;
    if (!encoding && Number(length) <= SMALL_BODY_BYTES) return done(null, payload);
    const meter = admission.meter(allowanceOf(request), (refusal) => {
      // The rest is read and thrown away, so that the sender gets to see the refusal.
      payload.unpipe(metered).resume();
      metered.destroy(refusal);
    });
    const metered = new Transform({
      transform(chunk: Buffer, _encoding, pass) {
        meter.add(chunk.length);
        pass(null, chunk);
      },
      flush(pass) {
        meter.release();
        pass();
      },
    });
    // Fastify listens for errors only while it reads the body, and it does not read every one.
    metered.on("error", () => {});
    payload.once("error", (error) => {
      meter.release();
      metered.destroy(error);
    });
    reply.raw.once("close", () => {
      meter.release();
      payload.unpipe(metered).resume();
    });
    done(null, payload.pipe(metered));
  });
}
