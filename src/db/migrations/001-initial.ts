import type { Ddl } from "../driver.js";

/** Times are microseconds. `pos` is a position in a tenant's log; `subject` and `policy` are interned ids. */
export function initial({ int, bigint, float, text, serialKey, clustered, index }: Ddl): string {
  const subjects = { table: "subjects", columns: "subject, type, id" };
  const log = {
    table: "log",
    columns: "pos, received_at, kind, subject, target, policy, at, observation_id, erased, body",
  };
  const claims = {
    table: "claims",
    columns: "generation, subject, slot, name, item, policy, at, seq, pos, sort_key, value",
  };
  const signals = {
    table: "signals",
    columns: `generation, subject, signal_id, rule_id, series, type, status, severity, title, confidence, episode,
      updated_at, pos, transition`,
  };
  const transitions = { table: "transitions", columns: "generation, signal_id, pos, received_at" };
  const projection = `tenant ${int} NOT NULL, generation ${int} NOT NULL`;
  const factOrder = `at ${bigint} NOT NULL, seq ${bigint} NOT NULL, pos ${bigint} NOT NULL`;
  return `
    CREATE TABLE tenants (
      id ${serialKey},
      name ${text} NOT NULL UNIQUE,
      last_pos ${bigint} NOT NULL DEFAULT 0,
      received_at ${bigint} NOT NULL DEFAULT 0,
      subject_count ${bigint} NOT NULL DEFAULT 0,
      policy_count ${int} NOT NULL DEFAULT 0,
      -- Rises whenever what processes cache of this tenant goes out of date.
      version ${bigint} NOT NULL DEFAULT 0,
      erasures ${bigint} NOT NULL DEFAULT 0,
      -- Which set of projection rows is live, and which a rebuild is making.
      generation ${int} NOT NULL DEFAULT 0,
      next_generation ${int} NOT NULL DEFAULT 0
    );

    -- These two name their tenant, which may have no row yet, and gets a new one from an import.
    CREATE TABLE api_keys (
      hash ${text} PRIMARY KEY, id ${text} NOT NULL UNIQUE, tenant_name ${text} NOT NULL, definition ${text} NOT NULL
    ) ${clustered};

    CREATE TABLE audit (
      tenant_name ${text} NOT NULL, at ${bigint} NOT NULL, id ${text} NOT NULL, line ${text} NOT NULL,
      PRIMARY KEY (tenant_name, at, id)
    ) ${clustered};

    CREATE TABLE subjects (
      tenant ${int} NOT NULL, subject ${bigint} NOT NULL, type ${text} NOT NULL, id ${text} NOT NULL,
      PRIMARY KEY (tenant, subject)
    ) ${clustered};
    ${index({ ...subjects, name: "subjects_by_ref", key: "type, id", unique: true })}

    CREATE TABLE policies (
      tenant ${int} NOT NULL, policy ${int} NOT NULL, last_pos ${bigint} NOT NULL, definition ${text} NOT NULL,
      PRIMARY KEY (tenant, policy)
    ) ${clustered};

    CREATE TABLE gated (
      tenant ${int} NOT NULL, subject ${bigint} NOT NULL, policy ${int} NOT NULL, gated_policy ${int} NOT NULL,
      PRIMARY KEY (tenant, subject, policy)
    ) ${clustered};

    CREATE TABLE log (
      tenant ${int} NOT NULL, pos ${bigint} NOT NULL, received_at ${bigint} NOT NULL, kind ${int} NOT NULL,
      subject ${bigint}, target ${bigint}, policy ${int}, at ${bigint}, observation_id ${text}, erased ${int} NOT NULL,
      body ${text} NOT NULL,
      PRIMARY KEY (tenant, pos)
    );
    ${index({ ...log, name: "log_by_id", key: "observation_id", where: "observation_id IS NOT NULL", unique: true })}

    CREATE TABLE due (
      tenant ${int} NOT NULL, task ${text} NOT NULL, due_at ${bigint} NOT NULL, progress ${bigint} NOT NULL,
      PRIMARY KEY (tenant, task)
    ) ${clustered};

    ${index({ table: "due", columns: "task, due_at, progress", name: "due_by_time", key: "due_at" })}

    CREATE TABLE deliveries (
      tenant ${int} NOT NULL, source ${text} NOT NULL, hour ${bigint} NOT NULL, heard_at ${bigint} NOT NULL,
      PRIMARY KEY (tenant, source, hour)
    ) ${clustered};

    CREATE TABLE checkpoints (
      tenant ${int} NOT NULL, source ${text} NOT NULL, name ${text} NOT NULL, definition ${text} NOT NULL,
      PRIMARY KEY (tenant, source, name)
    ) ${clustered};

    CREATE TABLE notifications (
      tenant ${int} NOT NULL, name ${text} NOT NULL, watermark ${bigint} NOT NULL,
      -- 0 while there is no news. A server that moves it on has the delivery to itself until then.
      next_at ${bigint} NOT NULL, failures ${int} NOT NULL,
      PRIMARY KEY (tenant, name)
    ) ${clustered};

    CREATE TABLE sync_members (
      tenant ${int} NOT NULL, sync ${bigint} NOT NULL, pos ${bigint} NOT NULL,
      PRIMARY KEY (tenant, sync, pos)
    ) ${clustered};

    CREATE TABLE claims (
      ${projection}, subject ${bigint} NOT NULL, slot ${int} NOT NULL, name ${text} NOT NULL, item ${bigint} NOT NULL,
      policy ${int} NOT NULL, ${factOrder}, sort_key ${text} NOT NULL, value ${text},
      PRIMARY KEY (tenant, generation, subject, slot, name, item, policy)
    ) ${clustered};
    ${index({ ...claims, name: "claims_by_value", key: "generation, slot, name, sort_key" })}
    ${index({ ...claims, name: "claims_by_target", key: "generation, item, name", where: "slot = 6", second: true })}

    CREATE TABLE history (
      ${projection}, subject ${bigint} NOT NULL, track ${int} NOT NULL, ${factOrder},
      policy ${int} NOT NULL, slot ${int} NOT NULL, name ${text} NOT NULL, item ${bigint} NOT NULL,
      detail ${bigint} NOT NULL,
      PRIMARY KEY (tenant, generation, subject, track, at, seq, pos)
    ) ${clustered};

    CREATE TABLE samples (
      ${projection}, subject ${bigint} NOT NULL, series ${bigint} NOT NULL, ${factOrder},
      policy ${int} NOT NULL, value ${float} NOT NULL, aggregated ${int} NOT NULL,
      PRIMARY KEY (tenant, generation, subject, series, at, seq, pos)
    ) ${clustered};

    CREATE TABLE evidence (
      ${projection}, ref_key ${bigint} NOT NULL, resolvable ${int} NOT NULL, at ${bigint} NOT NULL, pos ${bigint} NOT NULL,
      PRIMARY KEY (tenant, generation, ref_key, resolvable, at, pos)
    ) ${clustered};

    CREATE TABLE corrections (
      ${projection}, target ${bigint} NOT NULL, pos ${bigint} NOT NULL,
      PRIMARY KEY (tenant, generation, target)
    ) ${clustered};

    CREATE TABLE settings (
      ${projection}, pos ${bigint} NOT NULL, definition ${text} NOT NULL,
      PRIMARY KEY (tenant, generation, pos)
    ) ${clustered};

    CREATE TABLE syncs (
      ${projection}, sync_id ${text} NOT NULL, opened ${bigint} NOT NULL, definition ${text} NOT NULL,
      PRIMARY KEY (tenant, generation, sync_id)
    ) ${clustered};

    CREATE TABLE rules (
      ${projection}, rule_id ${text} NOT NULL, definition ${text} NOT NULL,
      PRIMARY KEY (tenant, generation, rule_id)
    ) ${clustered};

    CREATE TABLE signals (
      ${projection}, subject ${bigint} NOT NULL, signal_id ${text} NOT NULL, rule_id ${text} NOT NULL,
      series ${bigint} NOT NULL, type ${text} NOT NULL, status ${text} NOT NULL, severity ${int} NOT NULL,
      title ${text} NOT NULL, confidence ${float} NOT NULL, episode ${int} NOT NULL, updated_at ${bigint} NOT NULL,
      -- The newest log entry about it, and the newest that was more than a revision.
      pos ${bigint} NOT NULL, transition ${bigint} NOT NULL,
      PRIMARY KEY (tenant, generation, subject, series, signal_id)
    ) ${clustered};
    ${index({ ...signals, name: "signals_by_id", key: "generation, signal_id" })}
    ${index({ ...signals, name: "signals_by_status", key: "generation, status, updated_at", second: true })}

    CREATE TABLE transitions (
      ${projection}, signal_id ${text} NOT NULL, pos ${bigint} NOT NULL, received_at ${bigint} NOT NULL,
      episode ${int} NOT NULL, event ${text} NOT NULL, status ${text} NOT NULL, severity ${int} NOT NULL,
      PRIMARY KEY (tenant, generation, signal_id, episode, pos)
    ) ${clustered};
    ${index({ ...transitions, name: "transitions_by_time", key: "generation, received_at" })}

    -- A transition is for those who may read every one of its (subject, policy) pairs.
    CREATE TABLE guards (
      ${projection}, transition ${bigint} NOT NULL, subject ${bigint} NOT NULL, policy ${int} NOT NULL,
      PRIMARY KEY (tenant, generation, transition, subject, policy)
    ) ${clustered};
  `;
}
