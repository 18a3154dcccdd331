import type { Caller } from "../answers.js";
import type { Params } from "../route.js";

export interface ViewProps {
  params: Params;
  caller: Caller;
}
