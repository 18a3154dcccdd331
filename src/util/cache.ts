import { LRUCache } from "lru-cache";

/** Values that can be made again at any time, of which only the most recently used are kept. */
export type BoundedCache<Name extends {}, Value extends {}> = LRUCache<Name, Value>;

export function boundedCache<Name extends {}, Value extends {}>(most: number): BoundedCache<Name, Value> {
  // With `max`, the library would allocate room for all entries at once, which every short command would pay for.
  return new LRUCache({ maxSize: most, sizeCalculation: () => 1 });
}
