import type { View } from "../access/view.js";
import type { Answer, Meta } from "../protocol/answers/common.js";
import { readWatermark } from "../signals/read.js";
import { canonicalJson } from "../util/json.js";
import { formatTime, type Micros } from "../util/time.js";
import { type Fitted, fitToBudget } from "./budget.js";
import { decodeCursor, encodeCursor } from "./cursor.js";
import type { Tool } from "./tool.js";

const CLIPPED_HINT = "Cut at …: raise max_tokens or open the evidence.";

/**
 * A page is measured with this in place of the times in `meta`. No time costs more tokens, so where a page ends never
 * depends on the clock.
 */
const LONGEST_TIME = formatTime(1);

/** Checks a call's arguments, and gives the function that answers it from a reader's view. */
export function prepareCall(
  tool: Tool,
  input: unknown,
  requestId: string,
): (view: View, now: Micros) => Promise<Answer> {
  const { args, answer } = tool.prepare(input);
  const { limit, cursor: cursorText, max_tokens, ...question } = args;
  const call = tool.name + canonicalJson(question);
  const cursor = cursorText === undefined ? undefined : decodeCursor(call, cursorText);

  return async (view, asOf) => {
    const now = cursor?.pinned?.[0] ?? asOf;
    const [draft, watermark] = await Promise.all([
      answer(view, now, cursor),
      cursor?.pinned?.[1] ?? readWatermark(view),
    ]);
    const pinned = tool.pinsWatermark && "since" in question ? ([now, watermark] as const) : undefined;
    const withMeta = ({ body, truncated, clipped, unfinished }: Fitted, as_of: string, mark: string): Answer => {
      const meta: Meta = { request_id: requestId, tenant_id: view.tenant.name, as_of, watermark: mark, truncated };
      if (Object.keys(unfinished).length > 0) meta.next_cursor = encodeCursor(call, { lists: unfinished, pinned });
      if (clipped) meta.hint = CLIPPED_HINT;
      return { ...body, meta };
    };
    const measured = (page: Fitted): string => JSON.stringify(withMeta(page, LONGEST_TIME, LONGEST_TIME));
    const page = await fitToBudget(draft, max_tokens, cursor?.lists ?? {}, measured);
    return withMeta(page, formatTime(asOf), formatTime(watermark));
  };
}
