import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { EntityRef, EvidenceRef } from "../../src/protocol/observation.js";
import type { Severity, SignalStatus } from "../../src/protocol/signal.js";
import { ago, dateTime } from "../format.js";
import type { Loaded } from "../load.js";
import { entityHref, hrefOf } from "../route.js";

interface Parent {
  children?: ComponentChildren;
}

export function Heading({ title, kind, children }: Parent & { title: string; kind?: ComponentChildren }): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Sensus`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {kind && <p class="kind">{kind}</p>}
        <h1>{title}</h1>
      </div>
      {children && <div class="controls">{children}</div>}
    </header>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Show<Data>({
  loaded: { data, error, reload },
  children,
}: {
  loaded: Loaded<Data>;
  children(data: Data): ComponentChildren;
}): JSX.Element {
  return (
    <>
      {error && (
        <p class="problem" role="alert">
          {error.message} {data !== undefined && "This may be out of date. "}
          <button type="button" onClick={reload}>
            Try again
          </button>
        </p>
      )}
      {data !== undefined
        ? children(data)
        : !error && (
            <p class="loading" role="status">
              Loading…
            </p>
          )}
    </>
  );
}

export function More({ more }: { more: (() => void) | undefined }): JSX.Element | null {
  return more ? (
    <button type="button" class="more" onClick={more}>
      Show more
    </button>
  ) : null;
}

export function Table({ columns, children }: Parent & { columns: string[] }): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

export function Badge({ is }: { is: Severity | SignalStatus | "ok" | "stale" | "off" }): JSX.Element {
  return <span class={`badge ${is}`}>{is}</span>;
}

export function When({ at, isExact }: { at: string; isExact?: boolean }): JSX.Element {
  return (
    <time dateTime={at} title={isExact ? at : dateTime(at)}>
      {isExact ? dateTime(at) : ago(at)}
    </time>
  );
}

export function EntityLink({ to, name }: { to: EntityRef; name?: string | undefined }): JSX.Element {
  return <a href={entityHref(to)}>{name || to.id}</a>;
}

export function EvidenceLink({ to, children }: Parent & { to: string }): JSX.Element {
  return <a href={hrefOf("evidence", { ref: to })}>{children}</a>;
}

/** A ref comes from a source, so it is a link only if it is http or https. */
export function SourceLink({ evidence: { ref } }: { evidence: EvidenceRef }): JSX.Element {
  return /^https?:\/\//i.test(ref) && URL.canParse(ref) ? (
    <a href={ref} target="_blank" rel="noreferrer" class="outward">
      {ref}
    </a>
  ) : (
    <code>{ref}</code>
  );
}

export function Code({ text, label }: { text: string; label: string }): JSX.Element {
  const [isCopied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <div class="code">
      <pre>{text}</pre>
      {isSecureContext && (
        <button type="button" aria-label={`Copy ${label}`} onClick={copy}>
          {isCopied ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}

interface Choice {
  label: string;
  value: string | undefined;
  options: readonly (readonly [value: string, label: string])[];
  onChoose(value: string): void;
}

export function Select({ label, value, options, onChoose }: Choice): JSX.Element {
  return (
    <label class="choice">
      <span>{label}</span>
      <select value={value ?? ""} onChange={({ currentTarget }) => onChoose(currentTarget.value)}>
        {options.map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
