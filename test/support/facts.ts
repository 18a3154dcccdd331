const START = Date.parse("2026-05-04T09:00:00Z");

/** A time, in minutes after the tests' first morning. */
export function at(minutes: number) {
  return new Date(START + minutes * 60_000).toISOString();
}

export const team = (id: string) => ({ type: "organization.team", id });
export const repository = (id: string) => ({ type: "software.repository", id });
export const change = (id: string) => ({ type: "software.change", id });

export const RESTRICTED = { access: { classification: "restricted" } };
export const JIRA = { source: { system: "jira", instance: "acme" } };

let count = 0;

/** `minute` sets `occurred_at`; any other option is a field of the observation. */
function fact(kind: string, subject: object, data: object, { minute = 0, ...fields }: any = {}) {
  return {
    spec_version: "sensus/0.1",
    observation_id: `fact-${++count}`,
    tenant_id: "default",
    kind,
    subject,
    occurred_at: at(minute),
    observed_at: at(minute),
    source: { system: "gitlab", instance: "acme" },
    data,
    ...fields,
  };
}

export const entity = (subject: object, data: object = {}, options?: object) =>
  fact("entity.observed", subject, data, options);

export const relation = (subject: object, name: string, target: object, { status = "active", ...options }: any = {}) =>
  fact("relation.observed", subject, { relation: name, target, status }, options);

export const belongsTo = (subject: object, target: object, options?: object) =>
  relation(subject, "software.belongs_to", target, options);
export const ownedBy = (subject: object, target: object, options?: object) =>
  relation(subject, "organization.owned_by", target, options);

export const event = (subject: object, type: string, { details, ...options }: any = {}) =>
  fact("event.occurred", subject, { type, ...details }, options);

/** A value of `undefined` unsets the field. */
export const state = (subject: object, field: string, value: unknown, options?: object) =>
  fact("state.observed", subject, { field, operation: value === undefined ? "unset" : "set", value }, options);

export const sample = (
  subject: object,
  value: number,
  { metric = "wait", unit = "hour", dimensions, aggregation, ...options }: any = {},
) => fact("metric.observed", subject, { metric, value, unit, dimensions, aggregation }, options);

export function rule(condition: object, fields: object = {}): any {
  return {
    rule_id: "long-wait",
    name: "Long wait",
    signal_type: "wait.long",
    severity: "warning",
    applies_to: { metric: "wait" },
    condition,
    ...fields,
  };
}

export const above = (value: number, fields?: object) => rule({ kind: "threshold", operator: "gt", value }, fields);
export const risesBy = (percent: number, fields?: object) =>
  rule({ kind: "relative_change", direction: "increase", threshold_percent: percent }, fields);

export function times<Item>(length: number, make: (index: number) => Item) {
  return Array.from({ length }, (_, index) => make(index));
}

export function correction(target: any, { details, ...options }: any = {}) {
  const attributes = { target_observation_id: target.observation_id, disposition: "invalid", ...details };
  return event(target.subject, "sensus.observation_corrected", { details: { attributes }, ...options });
}

export const accessChanged = (subject: object, access: object | null, options?: object) =>
  event(subject, "sensus.access_changed", { details: { attributes: { access } }, ...options });

export const person = (id: string) => ({ type: "person", id });

/** Options that date a fact, as "05-28T09:00" in 2026. The fake clock starts on Wednesday, 06-03T09:00. */
export const dated = (time: string) => ({ occurred_at: `2026-${time}:00Z` });

export const botStatus = (subject: object, is_bot: boolean, options?: object) =>
  event(subject, "sensus.bot_status", { details: { attributes: { is_bot } }, ...options });
