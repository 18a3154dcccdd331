import { duration } from "./duration/index.js";

/** Every kind of measure, under the name that a definition gives as its `kind`. */
export const MEASURE_KINDS = { duration } as const;
