import type { JSX } from "preact";
import { useTool } from "../load.js";
import { Badge, Heading, More, Show, Table, When } from "../parts/basics.js";
import { hrefOf } from "../route.js";

export function SourcesView(): JSX.Element {
  const loaded = useTool(
    "query",
    { resource: "source", order_by: { field: "status", direction: "desc" } },
    { isLive: true },
  );
  return (
    <>
      <Heading title="Sources" />
      <Show loaded={loaded}>
        {({ items = [] }) =>
          items.length === 0 ? (
            <p class="none">
              There are none yet. <a href={hrefOf("")}>Connect one.</a>
            </p>
          ) : (
            <div class="card">
              <Table columns={["Source", "Status", "Last fact", "Expected"]}>
                {items.map(({ id, status, last_fact_at, expect_every, error, signal_id }) => (
                  <tr key={id}>
                    <th scope="row">{id}</th>
                    <td>
                      <Badge is={status} />{" "}
                      {signal_id && <a href={hrefOf("signal", { id: signal_id })}>{error ?? "It has fallen silent"}</a>}
                    </td>
                    <td class="soft">{last_fact_at ? <When at={last_fact_at} /> : "none"}</td>
                    <td class="soft">{expect_every ? `every ${expect_every}` : "by its own pattern"}</td>
                  </tr>
                ))}
              </Table>
              <More more={loaded.more} />
            </div>
          )
        }
      </Show>
    </>
  );
}
