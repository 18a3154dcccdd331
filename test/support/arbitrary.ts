import fc from "fast-check";
import { at, change, entity, event, relation, repository, sample, state, team } from "./facts.js";

export const SUBJECTS = [team("t"), repository("r1"), repository("r2"), change("c1"), change("c2"), change("c3")];
const RELATIONS = ["organization.owned_by", "software.belongs_to", "identity.same_as", "software.depends_on"];

const subject = fc.constantFrom(...SUBJECTS);
const value = fc.constantFrom<unknown>(-1, 0, 2.5, "a", "B", true, null, [1]);

const content = fc.oneof(
  fc
    .tuple(
      subject,
      fc.record(
        {
          name: fc.constantFrom("Alpha", "Beta", "alpha"),
          lifecycle: fc.constantFrom("active", "active", "archived", "deleted"),
          attributes: fc.dictionary(fc.constantFrom("x", "key"), value),
        },
        { requiredKeys: [] },
      ),
    )
    .map(([about, data]) => entity(about, data)),
  fc
    .tuple(subject, fc.constantFrom(...RELATIONS), subject, fc.constantFrom("active", "active", "inactive"))
    .map(([from, name, to, status]) => relation(from, name, to, { status })),
  fc
    .tuple(subject, fc.constantFrom("s", "u"), fc.option(value, { nil: undefined }))
    .map(([about, field, to]) => state(about, field, to)),
  fc.tuple(subject, fc.constantFrom("opened", "merged")).map(([about, type]) => event(about, type)),
  fc
    .tuple(
      subject,
      fc.constantFrom(0.1, 3, 8, 20.7),
      fc.constantFrom("hour", "hour", "minute"),
      fc.constantFrom(undefined, { env: "prod" }),
    )
    .map(([about, amount, unit, dimensions]) => sample(about, amount, { unit, dimensions })),
);

/** Facts about a few subjects from two sources, no two at one instant, each with one of the given policies. */
export function factsWith(...policies: (object | undefined)[]) {
  const drawn = fc.tuple(content, fc.constantFrom("gitlab", "jira"), fc.constantFrom(...policies), fc.nat(2));
  return fc.array(drawn, { minLength: 10, maxLength: 60, size: "max" }).map((facts) =>
    facts.map(([fact, system, access, ref], minute) => ({
      ...fact,
      observation_id: `f${minute}`,
      occurred_at: at(minute),
      source: { system, instance: "acme" },
      evidence: [{ type: "source_record", ref: `ref${ref}`, resolver: { capability: `read.${minute}` } }],
      access,
    })),
  );
}

export function shuffled<Item>(items: Item[]) {
  return fc.shuffledSubarray(items, { minLength: items.length });
}

const windows = { baseline: { from: at(0), to: at(20) }, current: { from: at(20), to: at(60) } };

/** A call of every tool in each of its modes, with small pages. */
export const CALLS: [string, object][] = [
  ["observe", { include: ["state", "changes", "activity"], window: { from: at(5) }, limit: 4 }],
  ["query", { resource: "vocabulary" }],
  ["query", { resource: "entity", limit: 2 }],
  ["query", { resource: "entity", text: "alp" }],
  ["query", { resource: "entity", count: true, where: [{ field: "attributes.x", op: "contains", value: 1 }] }],
  ["query", { resource: "entity", group_by: ["attributes.x", "team"], limit: 3 }],
  ["query", { resource: "entity", group_by: ["repository"], where: [{ field: "team", op: "eq", value: "t" }] }],
  ["query", { resource: "entity", fields: ["x", "s"], order_by: { field: "repository" }, limit: 4 }],
  ["query", { resource: "entity", type: "change", where: [{ field: "state.u", op: "eq", value: "b" }] }],
  ["query", { resource: "entity", order_by: { field: "attributes.x", direction: "desc" }, limit: 2 }],
  [
    "query",
    {
      resource: "entity",
      order_by: { field: "updated_at" },
      where: [{ field: "lifecycle", op: "exists" }],
      max_tokens: 400,
    },
  ],
  ["inspect", { entity: "Alpha" }],
  ["get_evidence", { evidence: "ref1" }],
  ["get_evidence", { evidence: "sensus://observation/default/f3" }],
  ...SUBJECTS.flatMap((about): [string, object][] => [
    ["inspect", { entity: about, max_tokens: 900 }],
    ["observe", { scope: about.id, expand: { max_depth: 2, max_nodes: 4 }, include: ["state", "changes"] }],
    ["timeline", { subject: about, limit: 2 }],
    ["query", { resource: "entity", scope: about, where: [{ field: "state.s", op: "neq", value: "a" }] }],
    ["compare", { metric: "wait", scope: about, group_by: ["env"], ...windows }],
  ]),
];
