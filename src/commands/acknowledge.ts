import type { Reader } from "../access/policy.js";
import { SensusError } from "../protocol/errors.js";
import { readFutureTime } from "../protocol/schema.js";
import type { Acknowledgement } from "../protocol/upkeep.js";
import { signalEntriesAt } from "../signals/entries.js";
import type { SignalEntry } from "../signals/lifecycle/entry.js";
import { entrySeverity } from "../signals/lifecycle/entry.js";
import { requireSignal } from "../signals/read.js";
import type { Commit } from "../store/commit.js";
import { quote, required } from "../util/errors.js";

/** Acknowledges a Signal that the reader may see. If `given` is undefined, it undoes the acknowledgement instead. */
export async function acknowledge(
  commit: Commit,
  reader: Reader,
  id: string,
  given: Acknowledgement | undefined,
): Promise<void> {
  const row = await requireSignal(await commit.viewAs(reader), id);
  if (!given && row.status !== "acknowledged") return;
  if (row.status === "resolved")
    throw new SensusError("CONFLICT", `The Signal ${quote(id)} is resolved, so there is nothing to acknowledge.`);
  const { ack, note, ...standing } = required(
    (await signalEntriesAt(commit.view, [row.pos])).get(row.pos),
    "a Signal's entry",
  );
  const until = given?.until === undefined ? undefined : readFutureTime("until", given.until, commit.now);
  const change: Partial<SignalEntry> = given
    ? {
        status: "acknowledged",
        event: "acknowledged",
        ack: { until, severity: entrySeverity(standing) },
        note: given.note,
      }
    : { status: "open", event: "resumed" };
  commit.appendEntry("transition", { ...standing, ...change, revision: false }, row.subjectId);
  if (until !== undefined) commit.recheck(row.subjectId, until);
}
