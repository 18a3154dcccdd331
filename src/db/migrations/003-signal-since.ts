import type { Ddl } from "../driver.js";

/** Lets a briefing put the longest waits first without reading each Signal's log entry. */
export function signalSince({ bigint, index }: Ddl): string {
  const signals = {
    table: "signals",
    columns: `generation, subject, signal_id, rule_id, series, type, status, severity, title, confidence, episode,
      updated_at, pos, transition, since`,
  };
  return `
    ALTER TABLE signals ADD COLUMN since ${bigint} NOT NULL DEFAULT 0;
    DROP VIEW signals_by_id; DROP INDEX signals_by_id_index;
    DROP VIEW signals_by_status; DROP INDEX signals_by_status_index;
    ${index({ ...signals, name: "signals_by_id", key: "generation, signal_id" })}
    ${index({ ...signals, name: "signals_by_status", key: "generation, status, updated_at", second: true })}
  `;
}
