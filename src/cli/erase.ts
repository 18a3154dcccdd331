import type { ErasureResult } from "../commands/erasure/erase.js";
import { type Erasure, erasureSchema } from "../protocol/erasure.js";
import { parse } from "../protocol/schema.js";
import { plural } from "../util/numbers.js";
import { withRuntime } from "./local.js";
import { remoteServer } from "./remote.js";
import { printJson, warn } from "./terminal.js";

export interface EraseOptions {
  subject?: string;
  observation?: string;
  url?: string;
  json?: boolean;
}

/** A name is not taken, as it is by the tools, because an erasure of the wrong entity cannot be undone. */
function readSubject(text: string): unknown {
  const [, type, id] = /^([^:{\s]+):(.+)$/s.exec(text) ?? [];
  try {
    return type ? { type, id } : JSON.parse(text);
  } catch {
    throw new Error('--subject must be type:id, such as person:u7, or {"type": …, "id": …}.');
  }
}

export async function erase({ subject, observation, url, json }: EraseOptions): Promise<void> {
  if ((subject === undefined) === (observation === undefined))
    throw new Error("Give either --subject or --observation.");
  const erasure: Erasure = parse(
    erasureSchema,
    subject === undefined ? { observation_id: observation } : { subject: readSubject(subject) },
  );
  const { erased, blanked } = url
    ? await remoteServer(url).call<ErasureResult>("POST", "/v1/erasures", erasure)
    : await withRuntime((runtime, caller) => runtime.erase(caller, erasure), { intent: "write", settles: false });
  if (json) printJson({ erased, blanked });
  else process.stdout.write(`Erased ${plural(erased, "fact")}, and blanked mentions in ${plural(blanked, "other")}.\n`);
  if (erased + blanked === 0) warn("Nothing matched. It was erased before, or is not spelt as it was stored.");
}
