import type { JSX } from "preact";
import { valueText, words } from "../format.js";
import { useTool } from "../load.js";
import { EntityLink, Heading, More, Show, Table, When } from "../parts/basics.js";
import type { ViewProps } from "./view.js";

export function Search({ params: { q = "" } }: ViewProps): JSX.Element {
  const loaded = useTool("query", { resource: "entity", text: q || undefined, limit: 50 });
  // `query` finds parts of names only, so we also ask `inspect`, which finds a whole id or key.
  const exact = useTool("inspect", { entity: q, include: [] });
  const first = exact.data?.entity;
  return (
    <>
      <Heading title={q ? `“${q}”` : "Entities"} kind="Search" />
      <Show loaded={loaded}>
        {({ items = [] }) => {
          const found = first
            ? [first, ...items.filter(({ type, id }) => type !== first.type || id !== first.id)]
            : items;
          if (found.length === 0) return exact.error && <p class="none">Nothing that you may see has such a name.</p>;
          return (
            <div class="card">
              <Table columns={["Name", "Type", "Key", "Updated"]}>
                {found.map((entity) => (
                  <tr key={`${entity.type} ${entity.id}`}>
                    <td>
                      <EntityLink to={entity} name={entity.name} />
                    </td>
                    <td class="soft">{words(entity.type)}</td>
                    <td class="soft">{valueText(entity.attributes?.key ?? entity.id)}</td>
                    <td class="soft">{entity.updated_at && <When at={entity.updated_at} />}</td>
                  </tr>
                ))}
              </Table>
              <More more={loaded.more} />
            </div>
          );
        }}
      </Show>
    </>
  );
}
