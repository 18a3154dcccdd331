import type { HistoryItem, InspectAnswer } from "../../protocol/answers/inspect.js";
import { shownEntriesAt } from "../../signals/entries.js";
import { readHistory, requireSignal, severityOf } from "../../signals/read.js";
import { evidenceOf, showSignal } from "../../signals/show.js";
import { required } from "../../util/errors.js";
import { formatTime } from "../../util/time.js";
import type { AnswerDraft } from "../page.js";
import type { ToolContext } from "../tool.js";

export async function inspectSignal(
  { view, page }: ToolContext<InspectAnswer>,
  id: string,
): Promise<AnswerDraft<InspectAnswer>> {
  const row = await requireSignal(view, id);
  const sections = await Promise.all([
    page.one("signal", () => showSignal(view, row), true),
    page.section("history", async (after) => {
      const history = (await readHistory(view, id)).map((transition, index) => ({ ...transition, index }));
      const slice = page.slice(history, ({ index }) => [index], after);
      const entries = await shownEntriesAt(
        view,
        slice.items.map(({ pos }) => pos),
      );
      return slice.show((transition): HistoryItem => {
        const entry = required(entries.get(transition.pos), "a transition's entry");
        return {
          at: formatTime(transition.received_at),
          status: transition.status,
          severity: severityOf(transition),
          ...(transition.event === "acknowledged"
            ? { note: entry.note }
            : { description: entry.description, evidence: evidenceOf(view, entry) }),
        };
      });
    }),
  ]);
  return { head: {}, sections: sections.flat() };
}
