import type { JSX } from "preact";
import type { EntityRef, Fact, Listing } from "../answers.js";
import { factText, sourceText } from "../format.js";
import { type LoadedPages, useTool } from "../load.js";
import { EntityLink, EvidenceLink, More, Show, Table, When } from "./basics.js";

/** A timeline's facts have a source, and a Signal's evidence a subject. */
export function Facts({ loaded, empty }: { loaded: LoadedPages<Listing<Fact>>; empty: string }): JSX.Element {
  return (
    <Show loaded={loaded}>
      {({ items = [] }) =>
        items.length === 0 ? (
          <p class="none">{empty}</p>
        ) : (
          <>
            <Table columns={["Observation", items[0]?.subject ? "About" : "Said by", "When"]}>
              {items.map(({ observation_id, occurred_at, subject, source, data }) => (
                <tr key={observation_id}>
                  <td>
                    <EvidenceLink to={observation_id}>{factText(data)}</EvidenceLink>
                  </td>
                  <td class="soft">{subject ? <EntityLink to={subject} /> : source && sourceText(source)}</td>
                  <td class="soft">
                    <When at={occurred_at} isExact />
                  </td>
                </tr>
              ))}
            </Table>
            <More more={loaded.more} />
          </>
        )
      }
    </Show>
  );
}

export function Timeline({ subject, until }: { subject: EntityRef; until?: string | undefined }): JSX.Element {
  const loaded = useTool<Listing<Fact>>("timeline", { subject, window: { to: until }, newest_first: true, limit: 15 });
  return <Facts loaded={loaded} empty="No events or changes of state." />;
}
