import type { Replies } from "../http/replies.js";
import { inert } from "../util/text.js";
import { withRuntime } from "./local.js";
import { remoteServer } from "./remote.js";
import { printJson } from "./terminal.js";

export interface AckOptions {
  note?: string;
  until?: string;
  undo?: boolean;
  url?: string;
  json?: boolean;
}

export async function ack(id: string, { note, until, undo, url, json }: AckOptions): Promise<void> {
  const given = undo ? undefined : { note, until };
  const signal = url
    ? (
        await remoteServer(url).call<Replies["signal"]>(
          undo ? "DELETE" : "POST",
          `/v1/signals/${encodeURIComponent(id)}/ack`,
          given,
        )
      ).signal
    : await withRuntime((runtime, caller) => runtime.acknowledge(caller, id, given), { intent: "write" });
  if (json) return printJson({ signal });
  const end = signal.acknowledgement?.until;
  process.stdout.write(
    `${inert(`${signal.signal_id} is ${signal.status}${end ? ` until ${end}` : ""}: ${signal.title}`)}\n`,
  );
}
