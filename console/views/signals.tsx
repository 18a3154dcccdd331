import type { JSX } from "preact";
import { useTool } from "../load.js";
import { Heading, More, Select, Show } from "../parts/basics.js";
import { SignalItem, TeamFilter, teamRef } from "../parts/signals.js";
import { adjust } from "../route.js";
import type { ViewProps } from "./view.js";

export const UNRESOLVED = { field: "status", op: "neq", value: "resolved" };

export function Signals({ params: { team, rule, status } }: ViewProps): JSX.Element {
  const where = [
    status ? { ...UNRESOLVED, op: "eq" } : UNRESOLVED,
    ...(rule ? [{ field: "rule_id", op: "eq", value: rule }] : []),
  ];
  const loaded = useTool("query", { resource: "signal", scope: teamRef(team), where, limit: 50 }, { isLive: true });
  return (
    <>
      <Heading title="Signals" kind={rule && <code>{rule}</code>}>
        <TeamFilter team={team} />
        <Select
          label="Status"
          value={status}
          options={[
            ["", "Unresolved"],
            ["resolved", "Resolved"],
          ]}
          onChoose={(value) => adjust({ status: value })}
        />
      </Heading>
      <Show loaded={loaded}>
        {({ items = [] }) =>
          items.length === 0 ? (
            <p class="none">There are none.</p>
          ) : (
            <ul class="signals">
              {items.map((signal) => (
                <SignalItem key={signal.signal_id} signal={signal} />
              ))}
            </ul>
          )
        }
      </Show>
      <More more={loaded.more} />
    </>
  );
}
