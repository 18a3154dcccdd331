import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Signal } from "../../src/protocol/answers/signal.js";
import { call } from "../api.js";
import { Card, Select, When } from "./basics.js";

const SPANS = [
  ["", "It ends or gets worse"],
  ["1d", "Tomorrow"],
  ["3d", "Three days from now"],
  ["7d", "A week from now"],
] as const;

export function Triage({
  signal,
  mayAct,
  onDone,
}: {
  signal: Signal;
  mayAct: boolean;
  onDone(): void;
}): JSX.Element | null {
  const { signal_id, status, acknowledgement } = signal;
  const [note, setNote] = useState("");
  const [until, setUntil] = useState("");
  const [problem, setProblem] = useState("");
  function submit(event: Event): void {
    event.preventDefault();
    const path = `/v1/signals/${encodeURIComponent(signal_id)}/ack`;
    const sent =
      status === "open"
        ? call("POST", path, { note: note.trim() || undefined, until: until || undefined })
        : call("DELETE", path);
    setProblem("");
    sent.then(onDone, (error: Error) => setProblem(error.message));
  }
  if (status === "resolved") return null;
  return (
    <Card title={status === "open" ? "Acknowledge" : "Acknowledged"}>
      <form class="stack" onSubmit={submit}>
        {acknowledgement?.note && <blockquote>{acknowledgement.note}</blockquote>}
        {acknowledgement && (
          <p class="soft">
            <When at={acknowledgement.at} />, until{" "}
            {acknowledgement.until ? <When at={acknowledgement.until} isExact /> : "it ends or gets worse"}.
          </p>
        )}
        {mayAct && status === "open" && (
          <>
            <label class="choice">
              <span>Note</span>
              <textarea rows={2} value={note} onInput={({ currentTarget }) => setNote(currentTarget.value)} />
            </label>
            <Select label="Keep agents quiet until" value={until} options={SPANS} onChoose={setUntil} />
          </>
        )}
        {mayAct ? (
          <button type="submit" class={status === "open" ? "primary" : ""}>
            {status !== "open" ? "Open again" : until ? "Snooze" : "Acknowledge"}
          </button>
        ) : (
          <p class="soft">Changing this takes the triage role.</p>
        )}
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
      </form>
    </Card>
  );
}
