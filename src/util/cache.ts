import { LRUCache } from "lru-cache";

/** A cache that keeps only its most recently used entries, so it suits values that can be computed again. */
export type BoundedCache<Name extends {}, Value extends {}> = LRUCache<Name, Value>;

export function boundedCache<Name extends {}, Value extends {}>(
  most: number,
  sizeOf: (value: Value) => number = () => 1,
): BoundedCache<Name, Value> {
  // With `max`, the library would allocate room for all entries at once, which every short command would pay for.
  return new LRUCache({ maxSize: most, sizeCalculation: sizeOf });
}
