import type { JSX } from "preact";
import type { InspectAnswer, RelationItem } from "../../src/protocol/answers/inspect.js";
import type { EntityRef } from "../../src/protocol/observation.js";
import { dateTime, plural, quantity, words } from "../format.js";
import { useTool } from "../load.js";
import { Card, Heading, More, Show, SourceLink, Table, When } from "../parts/basics.js";
import { Timeline } from "../parts/facts.js";
import { Disagreement, Fields } from "../parts/fields.js";
import { countShown, farEnd, Neighbours } from "../parts/neighbours.js";
import { SignalItem } from "../parts/signals.js";
import { adjust, entityHref } from "../route.js";
import { UNRESOLVED } from "./signals.js";
import type { ViewProps } from "./view.js";

/** Formats an instant in the local zone, as a `datetime-local` input needs it. */
function localText(at: string | undefined): string {
  const time = new Date(at ?? "");
  return Number.isNaN(+time) ? "" : new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function AsItWas({ at }: { at: string | undefined }): JSX.Element {
  function choose({ value }: HTMLInputElement): void {
    // The input also reports a year that is only half typed, which we ignore.
    if (value >= "1970" && value.length === 16) adjust({ at: new Date(value).toISOString() });
  }
  return (
    <>
      <label class="choice">
        <span>As it was on</span>
        <input type="datetime-local" value={localText(at)} onChange={({ currentTarget }) => choose(currentTarget)} />
      </label>
      {at && (
        <button type="button" onClick={() => adjust({ at: undefined })}>
          Back to now
        </button>
      )}
    </>
  );
}

function OpenSignals({ scope }: { scope: EntityRef }): JSX.Element | null {
  const { data, more } = useTool("query", {
    resource: "signal",
    scope,
    where: [UNRESOLVED],
    limit: 4,
  });
  if (!data?.items?.length) return null;
  return (
    <section aria-label="Signals">
      <ul class="signals">
        {data.items.map((signal) => (
          <SignalItem key={signal.signal_id} signal={signal} />
        ))}
      </ul>
      <More more={more} />
    </section>
  );
}

function Measures({
  inspection: { review_wait: wait, metric_changes = [] },
}: {
  inspection: InspectAnswer;
}): JSX.Element {
  return (
    <>
      {wait?.usual !== undefined && (
        <dl class="figures">
          {wait.recent !== undefined && (
            <div>
              <dt>Review wait, lately</dt>
              <dd>{quantity(wait.recent, wait.unit)}</dd>
            </div>
          )}
          <div>
            <dt>Usually</dt>
            <dd>{quantity(wait.usual, wait.unit)}</dd>
          </div>
          {wait.smallest_detectable_slowdown && (
            <div>
              <dt>Smallest slowdown that would show</dt>
              <dd>{wait.smallest_detectable_slowdown}</dd>
            </div>
          )}
        </dl>
      )}
      {metric_changes.length > 0 && (
        <Card title="Metrics">
          <Table columns={["Metric", "Latest", "Before", "When"]}>
            {metric_changes.map(({ metric, dimensions = {}, current, baseline, unit, occurred_at }) => (
              <tr key={JSON.stringify([metric, dimensions, unit])}>
                <th scope="row">
                  {metric}{" "}
                  <span class="soft">
                    {Object.entries(dimensions)
                      .map((pair) => pair.join("="))
                      .join(", ")}
                  </span>
                </th>
                <td>{quantity(current, unit)}</td>
                <td class="soft">{baseline == null ? "" : quantity(baseline, unit)}</td>
                <td class="soft">
                  <When at={occurred_at} isExact />
                </td>
              </tr>
            ))}
          </Table>
        </Card>
      )}
    </>
  );
}

function AllRelations({
  edges,
  at,
  more,
}: {
  edges: readonly RelationItem[];
  at: string | undefined;
  more: (() => void) | undefined;
}): JSX.Element {
  return (
    <details>
      <summary>
        {more ? "Over" : "All"} {plural(edges.length, "relation")}
      </summary>
      <Table columns={["Entity", "Relation"]}>
        {edges.map((edge) => (
          <tr key={JSON.stringify(edge)}>
            <td>
              <a href={entityHref(farEnd(edge), { at })}>{farEnd(edge).id}</a>
            </td>
            <td class="soft">
              {words(edge.relation)}, {edge.direction}
            </td>
          </tr>
        ))}
      </Table>
      <More more={more} />
    </details>
  );
}

export function EntityView({ params: { type = "", id = "", at } }: ViewProps): JSX.Element {
  const ref = { type, id };
  const loaded = useTool("inspect", { entity: ref, at });
  const { name, lifecycle, evidence = [] } = loaded.data?.entity ?? {};
  const link = evidence.find((cited) => cited.type === "source_record");
  return (
    <>
      <Heading
        title={name || id}
        kind={
          <>
            <span>{words(type)}</span>
            {name && name !== id && <code>{id}</code>}
            {lifecycle && lifecycle !== "active" && <span class="badge">{lifecycle}</span>}
          </>
        }
      >
        <AsItWas at={at} />
      </Heading>
      {link && (
        <p class="lead">
          <SourceLink evidence={link} />
        </p>
      )}
      {at && localText(at) && <p class="notice">This is how it stood on {dateTime(at)}, by all that is known today.</p>}
      <Show loaded={loaded}>
        {(inspection) => {
          const { entity = ref, conflicts = [], relations = [] } = inspection;
          return (
            <>
              {!at && <OpenSignals scope={ref} />}
              <Measures inspection={inspection} />
              <Card title="Fields">
                <Fields inspection={inspection} />
              </Card>
              {conflicts.length > 0 && (
                <Card title="Sources disagree">
                  {conflicts.map((conflict) => (
                    <Disagreement key={conflict.field} {...conflict} />
                  ))}
                </Card>
              )}
              {relations.length > 0 && (
                <Card title="Neighbours">
                  <Neighbours entity={entity} edges={relations} at={at} />
                  {(loaded.more || countShown(relations) < relations.length) && (
                    <AllRelations edges={relations} at={at} more={loaded.more} />
                  )}
                </Card>
              )}
              <Card title="Timeline">
                <Timeline subject={ref} until={at} />
              </Card>
            </>
          );
        }}
      </Show>
    </>
  );
}
