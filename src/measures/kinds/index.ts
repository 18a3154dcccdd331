import { duration } from "./duration.js";
import { level } from "./level.js";
import { value } from "./value.js";

/** Every kind of measure, under the name that a definition gives as its `kind`. */
export const MEASURE_KINDS = { duration, level, value } as const;
