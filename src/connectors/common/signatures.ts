import { createHmac } from "node:crypto";
import { hashSecret, matchesSecret } from "../../identity/secret.js";
import type { ConnectorHook } from "../connector.js";

/** Makes a `faultIn` for a vendor that sends `sha256=` and the body's HMAC in hex in this header. */
export function signedIn(header: string): ConnectorHook["faultIn"] {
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
