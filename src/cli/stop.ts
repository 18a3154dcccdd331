import { setMaxListeners } from "node:events";

/** Returns a signal that aborts on SIGINT or SIGTERM. Getting the same one twice ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  return stop.signal;
}
