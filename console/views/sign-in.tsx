import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { request, storeKey } from "../api.js";
import icon from "../icon.svg";

export function SignIn({ reason, onDone }: { reason: string | undefined; onDone(): void }): JSX.Element {
  const [problem, setProblem] = useState(reason);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  function submit(event: Event): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const key = String(form.get("key"))
      .trim()
      .replace(/^Bearer +/i, "");
    request("GET", "/v1/caller", undefined, key).then(
      () => {
        storeKey(key, form.has("stay"));
        onDone();
      },
      (error: Error) => setProblem(error.message.replace(/ Send the header.*/, "")),
    );
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <h1>
          <img src={icon} alt="" /> Sensus
        </h1>
        <label class="choice">
          <span>API key or token</span>
          <input ref={field} name="key" type="password" autoComplete="off" required />
        </label>
        <label class="soft">
          <input name="stay" type="checkbox" /> Stay signed in on this browser
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <p class="soft">
          No key? Run <code>npx sensus keys create me --roles read,triage</code> where the server runs.
        </p>
      </form>
    </main>
  );
}
