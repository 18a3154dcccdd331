import { raw, type Sql } from "./sql.js";

/**
 * A statement uses one of these indexes only if it repeats the index's always-true condition. Otherwise PostgreSQL,
 * which rates all indexes of a new table alike, would also use them for look-ups by primary key.
 */
export const USING = {
  claimsByValue: (alias: string): Sql => raw(`${alias}.policy > 0`),
  claimsByTarget: (alias: string): Sql => raw(`${alias}.slot = 5 AND ${alias}.subject > 0`),
  signalsById: (alias: string): Sql => raw(`${alias}.subject > 0`),
  signalsByStatus: (alias: string): Sql => raw(`${alias}.episode > 0`),
  transitionsByTime: (alias: string): Sql => raw(`${alias}.episode > 0`),
};
