import { setMaxListeners } from "node:events";

/** Aborts when the process is asked to stop. Being asked twice ends it at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  return stop.signal;
}
