import type { JSX } from "preact";
import type { BriefingItem } from "../../src/protocol/answers/observe.js";
import { isAtLeast, isWorthWaking, SEVERITIES } from "../../src/protocol/signal.js";
import { plural } from "../format.js";
import { useTool } from "../load.js";
import { Card, Code, Heading, More, Select, Show } from "../parts/basics.js";
import { PileItem, SignalItem, TeamFilter, teamRef } from "../parts/signals.js";
import { adjust } from "../route.js";
import type { ViewProps } from "./view.js";

const FIRST_STEPS = `npx sensus init --gitlab https://gitlab.example.com
export GITLAB_TOKEN=…
npx sensus apply
npx sensus connect`;

function Group({
  title,
  items,
  team,
}: {
  title: string;
  items: readonly BriefingItem[];
  team: string | undefined;
}): JSX.Element | null {
  if (items.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2 class="group">{title}</h2>
      <ul class="signals">
        {items.map((item) =>
          "signal_id" in item ? (
            <SignalItem key={item.signal_id} signal={item} />
          ) : (
            <PileItem key={JSON.stringify(item)} pile={item} team={team} />
          ),
        )}
      </ul>
    </section>
  );
}

/** Having no Signals is good news only if there are sources. With none, we explain how to connect one. */
function Quiet(): JSX.Element {
  const loaded = useTool("query", { resource: "source" }, { isLive: true });
  return (
    <Show loaded={loaded}>
      {({ items = [] }) =>
        items.length > 0 ? (
          <div class="quiet">
            <h2>Nothing needs attention</h2>
            <p>Sensus is watching {plural(items.length, "source")}.</p>
          </div>
        ) : (
          <Card title="Connect a source">
            <p>
              Sensus holds nothing yet that you may see. Run this where the server runs, and this page fills by itself:
            </p>
            <Code text={FIRST_STEPS} label="the commands" />
            <p class="soft">
              It also takes <code>--github</code>, <code>--jira</code> and <code>--backstage</code>. To look around
              first, run <code>npx sensus demo</code>.
            </p>
          </Card>
        )
      }
    </Show>
  );
}

export function Attention({ params: { team, severity = "" } }: ViewProps): JSX.Element {
  const loaded = useTool("observe", { scope: teamRef(team), include: ["signals"] }, { isLive: true });
  const all = loaded.data?.signals ?? [];
  const least = SEVERITIES.find((one) => one === severity) ?? SEVERITIES[0];
  const shown = all.filter((item) => isAtLeast(item.severity, least));
  const open = shown.filter(({ status }) => status === "open");
  return (
    <>
      <Heading title="Attention">
        <TeamFilter team={team} named={all.map((item) => ("subject" in item ? item.subject : item.owner))} />
        <Select
          label="Severity"
          value={severity}
          options={[
            ["", "Any"],
            ["warning", "Warning and up"],
            ["critical", "Critical"],
          ]}
          onChoose={(value) => adjust({ severity: value })}
        />
      </Heading>
      <Show loaded={loaded}>
        {({ quiet, note, stale_sources = [] }) => (
          <>
            <Group title="Stale sources" items={stale_sources} team={team} />
            {(quiet || note) && <Quiet />}
            <Group title="Needs attention" items={open.filter((item) => isWorthWaking(item))} team={team} />
            <Group title="For information" items={open.filter((item) => !isWorthWaking(item))} team={team} />
            <Group title="Acknowledged" items={shown.filter(({ status }) => status !== "open")} team={team} />
            {shown.length < all.length && (
              <p class="none">The severity filter hides {all.length - shown.length} more.</p>
            )}
            <More more={loaded.more} />
          </>
        )}
      </Show>
    </>
  );
}
