import type { JSX } from "preact";
import type { DerivationInput } from "../../src/protocol/answers/get-evidence.js";
import type { TimelineItem } from "../../src/protocol/answers/timeline.js";
import type { EntityRef } from "../../src/protocol/observation.js";
import { factText, sourceText } from "../format.js";
import { type LoadedPages, useTool } from "../load.js";
import { EntityLink, EvidenceLink, More, Show, Table, When } from "./basics.js";

/** A fact of a timeline has a source, and a fact of a Signal's evidence has a subject. */
type ListedFact = DerivationInput & Partial<Pick<TimelineItem, "source">>;

export function Facts({
  loaded,
  empty,
}: {
  loaded: LoadedPages<{ items?: ListedFact[] }>;
  empty: string;
}): JSX.Element {
  return (
    <Show loaded={loaded}>
      {({ items = [] }) =>
        items.length === 0 ? (
          <p class="none">{empty}</p>
        ) : (
          <>
            <Table columns={["Observation", items[0]?.subject ? "About" : "Said by", "When"]}>
              {items.map(({ observation_id, occurred_at, subject, source, data = {} }) => (
                <tr key={observation_id}>
                  <td>
                    <EvidenceLink to={observation_id}>{factText(data)}</EvidenceLink>
                  </td>
                  <td class="soft">{subject ? <EntityLink to={subject} /> : source && sourceText(source)}</td>
                  <td class="soft">{occurred_at && <When at={occurred_at} isExact />}</td>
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
  const loaded = useTool("timeline", { subject, window: { to: until }, newest_first: true, limit: 15 });
  return <Facts loaded={loaded} empty="No events or changes of state." />;
}
