import type { Ddl } from "../driver.js";

/** Keeps what a tenant was last judged under, so that a clock that was wrong or new built-in rules have it judged again. */
export function lastJudging({ bigint }: Ddl): string {
  return `
    ALTER TABLE tenants ADD COLUMN clock_at ${bigint} NOT NULL DEFAULT 0;
    ALTER TABLE tenants ADD COLUMN judged_with ${bigint} NOT NULL DEFAULT 0;
    UPDATE tenants SET clock_at = received_at;
  `;
}
