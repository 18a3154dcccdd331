import type { JSX } from "preact";
import type { SourcedValue } from "../../src/protocol/answers/entity.js";
import type { ConflictItem, InspectAnswer } from "../../src/protocol/answers/inspect.js";
import { sourceText, valueText } from "../format.js";
import { EvidenceLink, Table, When } from "./basics.js";

interface Field extends SourcedValue {
  path: string;
  evidence: string | undefined;
}

function fieldsOf({ entity, state = [] }: InspectAnswer): Field[] {
  const values = new Map<string, unknown>([
    ["name", entity?.name],
    ["lifecycle", entity?.lifecycle],
    ...Object.entries(entity?.attributes ?? {}).map(([key, value]) => [`attributes.${key}`, value] as const),
  ]);
  const described = (entity?.provenance ?? []).flatMap(({ fields, observation_id, ...said }) =>
    fields.map((path) => ({ path, value: values.get(path), evidence: observation_id, ...said })),
  );
  return [
    ...described.filter(({ value }) => value !== undefined),
    ...state.map(({ field, evidence, ...said }) => ({
      ...said,
      path: `state.${field}`,
      evidence: evidence.find(({ type }) => type === "observation")?.ref,
    })),
  ];
}

function fieldName(path: string): string {
  return path.replace(/^(attributes|state)\./, "");
}

export function Fields({ inspection }: { inspection: InspectAnswer }): JSX.Element {
  const fields = fieldsOf(inspection);
  if (fields.length === 0) return <p class="none">No source has described it.</p>;
  return (
    <Table columns={["Field", "Value", "Said by", "When"]}>
      {fields.map(({ path, value, source, occurred_at, evidence }) => (
        <tr key={path}>
          <th scope="row">{fieldName(path)}</th>
          <td>
            {valueText(value)}{" "}
            {inspection.conflicts?.some(({ field }) => field === path) && <span class="badge warning">disputed</span>}
          </td>
          <td class="soft">
            {evidence ? <EvidenceLink to={evidence}>{sourceText(source)}</EvidenceLink> : sourceText(source)}
          </td>
          <td class="soft">
            <When at={occurred_at} isExact />
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function Disagreement({ field, claims }: ConflictItem): JSX.Element {
  return (
    <div class="disagreement">
      <h3>{fieldName(field)}</h3>
      <ul>
        {claims.map(({ source, value, occurred_at }, index) => (
          <li key={sourceText(source)} class={index === 0 ? "winner" : ""}>
            <strong>{valueText(value)}</strong>
            <span>
              {sourceText(source)}, {index === 0 ? "which counts" : "overruled"}
            </span>
            <When at={occurred_at} isExact />
          </li>
        ))}
      </ul>
    </div>
  );
}
