import type { FunctionComponent, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Replies } from "../src/http/replies.js";
import { storedKey } from "./api.js";
import icon from "./icon.svg";
import { Heading, Select } from "./parts/basics.js";
import { hrefOf, type Route } from "./route.js";
import { chooseTheme, storedTheme } from "./theme.js";
import { Agent } from "./views/agent.js";
import { Attention } from "./views/attention.js";
import { EntityView } from "./views/entity.js";
import { Evidence } from "./views/evidence.js";
import { Rules } from "./views/rules.js";
import { Search } from "./views/search.js";
import { SignalView } from "./views/signal.js";
import { Signals } from "./views/signals.js";
import { SourcesView } from "./views/sources.js";
import type { ViewProps } from "./views/view.js";

const VIEWS = new Map<string, FunctionComponent<ViewProps>>([
  ["", Attention],
  ["signals", Signals],
  ["signal", SignalView],
  ["evidence", Evidence],
  ["entity", EntityView],
  ["search", Search],
  ["sources", SourcesView],
  ["rules", Rules],
  ["agent", Agent],
]);

const MENU = [
  ["", "Attention"],
  ["sources", "Sources"],
  ["rules", "Rules"],
  ["agent", "What the agent sees"],
] as const;

function NoView(): JSX.Element {
  return <Heading title="There is no such page" />;
}

function SearchBox({ text }: { text: string | undefined }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      field.current?.focus();
      field.current?.select();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  function submit(event: Event): void {
    event.preventDefault();
    location.hash = hrefOf("search", { q: field.current?.value.trim() });
  }
  return (
    <search>
      <form onSubmit={submit}>
        <input
          ref={field}
          type="search"
          defaultValue={text}
          aria-label="Search by name or key"
          placeholder="Search by name"
        />
        <kbd>/</kbd>
      </form>
    </search>
  );
}

export function Shell({
  route: { view, params },
  caller,
  onSignOut,
}: {
  route: Route;
  caller: Replies["caller"];
  onSignOut(): void;
}): JSX.Element {
  const View = VIEWS.get(view) ?? NoView;
  const [theme, setTheme] = useState(storedTheme());
  const main = useRef<HTMLElement>(null);
  // Filters keep the focus; another page starts at its top, for the keyboard too.
  const page = JSON.stringify([view, params.type, params.id, params.ref, params.q]);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);
  return (
    <div class="shell">
      <header class="bar">
        <a class="brand" href={hrefOf("")}>
          <img src={icon} alt="" /> Sensus
        </a>
        <nav aria-label="Main">
          {MENU.map(([name, label]) => (
            <a key={name} href={hrefOf(name)} aria-current={name === view ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <SearchBox key={params.q} text={params.q} />
      </header>
      <main ref={main} tabIndex={-1}>
        <View key={page} params={params} caller={caller} />
      </main>
      <footer>
        <span>
          Reading the tenant {caller.tenant_id} as {caller.principals.join(", ") || caller.name}, with{" "}
          {caller.clearance} clearance
        </span>
        <Select
          label="Theme"
          value={theme}
          options={[
            ["", "System"],
            ["light", "Light"],
            ["dark", "Dark"],
          ]}
          onChoose={(value) => setTheme(chooseTheme(value))}
        />
        <button type="button" onClick={onSignOut}>
          {storedKey() ? "Sign out" : "Sign in"}
        </button>
      </footer>
    </div>
  );
}
