import type { IncomingHttpHeaders } from "node:http";
import { localhostAllowedHostnames, validateHostHeader, validateOriginHeader } from "@modelcontextprotocol/server";
import { SensusError } from "../protocol/errors.js";
import { isLoopback } from "../protocol/schema.js";
import { quote } from "../util/errors.js";

/**
 * Returns a check that keeps other sites' web pages from calling the server. On loopback, a foreign `Host` means DNS
 * rebinding. On other addresses we do not know the server's names unless they are listed, so `Host` is not checked and
 * only `Origin` and the key protect it.
 */
export function originGuard(boundTo: string, allowedHosts: readonly string[]): (headers: IncomingHttpHeaders) => void {
  const listed = allowedHosts.map((host) => host.toLowerCase().replace(/:\d+$/, ""));
  const names = [...localhostAllowedHostnames(), boundTo, ...listed];
  const checksHost = isLoopback(boundTo) || listed.length > 0;
  const refuse = (header: string, value: string): SensusError =>
    new SensusError(
      "PERMISSION_DENIED",
      `The ${header} ${quote(value)} is not allowed. If it is yours, add its host name to SENSUS_ALLOWED_HOSTS.`,
    );
  return ({ host, origin }) => {
    if (checksHost && !validateHostHeader(host, names).ok) throw refuse("Host", host ?? "");
    if (origin !== undefined && !validateOriginHeader(origin, names).ok) throw refuse("Origin", origin);
  };
}
