import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { hashSecret, matchesSecret } from "../../identity/secret.js";
import type { WorkConnection } from "../connection.js";
import type { Report } from "./report.js";

/** What is particular to one vendor's webhooks. */
export interface HookReceiver {
  /** Says how to mend a delivery that is not authentic. Without `body`, it judges what the headers alone can tell. */
  faultIn(headers: IncomingHttpHeaders, secret: string, body?: Buffer): string | undefined;
  /** A pure mapping. An event that Sensus does not follow gives nothing. */
  toReport(payload: unknown, connection: WorkConnection, headers: IncomingHttpHeaders): Report | undefined;
}

/** For a header that holds `sha256=` and the body's HMAC in hex. */
export function signedIn(header: string): HookReceiver["faultIn"] {
  return (headers, secret, body) => {
    const offered = headers[header.toLowerCase()];
    const isRight = (signature: string): boolean =>
      !body ||
      matchesSecret(signature, hashSecret(`sha256=${createHmac("sha256", secret).update(body).digest("hex")}`));
    return typeof offered === "string" && isRight(offered)
      ? undefined
      : `${header} is missing or wrong. Set the webhook's secret to this connection's.`;
  };
}
