export { createLogger } from "./http/log.js";
export { type RunningServer, type StartOptions, startServer } from "./http/start.js";
export type { Credentials, Resolve } from "./identity/resolve.js";
