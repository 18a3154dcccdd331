import { setTimeout as sleep } from "node:timers/promises";
import { tenantsWithDueWork } from "../commands/due.js";
import { messageOf } from "../util/errors.js";
import type { Runtime } from "./runtime.js";

const PAUSE_MS = 1000;

export type OnTrouble = (what: string, cause: string) => void;

function causeIn(error: Error): string {
  return messageOf(error.cause ?? error);
}

/** Repeats `work`, with a pause, until `stop` aborts. A fault that persists is reported once and not on every round. */
export async function repeatUntil(
  stop: AbortSignal,
  what: string,
  work: () => Promise<void>,
  onTrouble: OnTrouble,
): Promise<void> {
  let lastFault: string | undefined;
  while (!stop.aborted) {
    const fault = await work().then(() => undefined, causeIn);
    if (fault && fault !== lastFault) onTrouble(what, fault);
    lastFault = fault;
    await sleep(PAUSE_MS, undefined, { signal: stop }).catch(() => {});
  }
}

/**
 * Keeps doing the work that falls due, for one tenant or for all. Tenants run side by side, so a slow one delays no
 * other.
 */
export async function keepSettled(
  runtime: Runtime,
  only: string | undefined,
  stop: AbortSignal,
  onTrouble: OnTrouble,
): Promise<void> {
  const underWay = new Map<string, Promise<void>>();
  const lastFaults = new Map<string, string>();
  async function settle(tenant: string): Promise<void> {
    const fault = await runtime.settle(tenant, stop).then(() => "", causeIn);
    if (fault && fault !== lastFaults.get(tenant)) onTrouble(`Due work of ${tenant}`, fault);
    lastFaults.set(tenant, fault);
    underWay.delete(tenant);
  }
  async function startDue(): Promise<void> {
    for (const tenant of only === undefined ? await tenantsWithDueWork(runtime.store) : [only])
      if (!underWay.has(tenant)) underWay.set(tenant, settle(tenant));
  }
  await repeatUntil(stop, "Due work", startDue, onTrouble);
  await Promise.all(underWay.values());
}
