import { quote, required, SensusError } from "../../protocol/errors.js";
import { observationRef } from "../../protocol/refs.js";
import { formatTime } from "../../protocol/time.js";
import { readHistory, readSignals, severityOf, toSignal } from "../../signals/read.js";
import { shownEntriesAt } from "../../signals/transition.js";
import type { Draft } from "../page.js";
import type { ToolContext } from "../tool.js";

export async function inspectSignal({ view, page }: ToolContext, id: string): Promise<Draft> {
  const [row] = await readSignals(view, { ids: [id] });
  if (!row) throw new SensusError("NOT_FOUND", `No Signal that you may see has the id ${quote(id)}.`);
  const signal = async (): Promise<unknown> =>
    toSignal(view, row, required((await shownEntriesAt(view, [row.pos])).get(row.pos), "a Signal's entry"));
  const sections = await Promise.all([
    page.one("signal", signal, true),
    page.section("history", async (after) => {
      const history = (await readHistory(view, id)).map((transition, index) => ({ ...transition, index }));
      const slice = page.slice(history, ({ index }) => [index], after);
      const entries = await shownEntriesAt(
        view,
        slice.items.map(({ pos }) => pos),
      );
      return slice.show((transition) => {
        const { description, evidence } = required(entries.get(transition.pos), "a transition's entry");
        return {
          at: formatTime(transition.received_at),
          status: transition.status,
          severity: severityOf(transition),
          description,
          evidence: evidence.map((observation) => observationRef(view.tenant.name, observation)),
        };
      });
    }),
  ]);
  return { head: {}, sections: sections.flat() };
}
