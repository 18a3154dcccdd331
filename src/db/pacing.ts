import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 5;

/** Returns a function to await between the steps of long work. It yields to other requests every few milliseconds. */
export function pacer(): () => Promise<void> | undefined {
  let sliceEnd = performance.now() + SLICE_MS;
  async function pause(): Promise<void> {
    await nextTurn();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return () => (performance.now() < sliceEnd ? undefined : pause());
}
