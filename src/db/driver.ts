import { SensusError } from "../protocol/errors.js";
import type { Columns, Sql, Value } from "./sql.js";

export interface Snapshot {
  all<Row>(query: Sql): Promise<Row[]>;
}

/**
 * Writes are sent without waiting, so that PostgreSQL gets them in one round trip.
 * A failed write fails the next read, or else the commit.
 */
export interface Transaction extends Snapshot {
  run(statement: Sql): void;
  insert(into: BulkInsert, shared: readonly number[], rows: readonly (readonly Value[])[]): void;
  /** Several statements without values, for migrations. */
  script(text: string): void;
}

export interface BulkInsert {
  table: string;
  /** Integer columns that have one value for all rows. */
  shared: readonly string[];
  columns: Columns;
  onConflict?: string;
}

/** A further index on a table, led by `tenant`. */
export interface Index {
  /** `<table>_by_<key>` */
  name: string;
  table: string;
  /** The table's columns other than `tenant`. */
  columns: string;
  key: string;
  where?: string;
  unique?: boolean;
  /** The table has another such index already. */
  second?: boolean;
}

/** The words of DDL that differ between the databases. */
export interface Ddl {
  int: string;
  bigint: string;
  float: string;
  /** Compares bytewise. */
  text: string;
  serialKey: string;
  /** Follows a table that should be stored in the order of its primary key. */
  clustered: string;
  /** Lists the tables as `name`. */
  listTables: string;
  /** Keeps other processes from migrating until the transaction ends. */
  migrationLock: string;
  /**
   * Makes an index, and a view of the same name that reads the table through it. A statement thus names its index,
   * whatever the planner believes about the data.
   */
  index(index: Index): string;
}

export interface Database {
  readonly ddl: Ddl;
  /** Everything in `work` sees one committed state. Its statements fail once `limitMs` have passed. */
  read<Result>(work: (snapshot: Snapshot) => Promise<Result>, limitMs?: number): Promise<Result>;
  /** Resolves once the transaction is on disk. If `work` throws, nothing is written. */
  write<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
  /** Clears deleted content out of the files, where the database can. False if other connections were in the way. */
  scrub(waitMs: number): Promise<boolean>;
  close(): Promise<void>;
}

export function insertText(into: BulkInsert, source: string): string {
  const columns = [...into.shared, ...Object.keys(into.columns)].join(", ");
  return `INSERT INTO ${into.table} (${columns}) ${source} ${into.onConflict ?? ""}`;
}

export function unavailable(cause: unknown): SensusError {
  return new SensusError("TEMPORARILY_UNAVAILABLE", "The database is busy, full or out of reach. Try again shortly.", {
    cause,
  });
}

export function tooSlow(): SensusError {
  return new SensusError(
    "TEMPORARILY_UNAVAILABLE",
    "The read took too long. Narrow its scope or window, or try again when the server is less busy.",
    { cause: "A read passed SENSUS_READ_TIMEOUT_MS" },
  );
}

export function limited(snapshot: Snapshot, limitMs: number | undefined): Snapshot {
  if (limitMs === undefined) return snapshot;
  const deadline = performance.now() + limitMs;
  return { all: (query) => (performance.now() > deadline ? Promise.reject(tooSlow()) : snapshot.all(query)) };
}
