import type { Replies } from "../../src/http/replies.js";
import type { Params } from "../route.js";

export interface ViewProps {
  params: Params;
  caller: Replies["caller"];
}
