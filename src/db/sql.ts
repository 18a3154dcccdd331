export type Value = string | number | null;
export type ColumnType = "int" | "float" | "text";
export type Columns = Readonly<Record<string, ColumnType>>;

/** A table of values that is bound as a whole, so that a statement's text does not depend on the number of rows. */
export class BoundRows {
  constructor(
    readonly columns: Columns,
    readonly rows: readonly (readonly Value[])[],
  ) {}
}

type Part = Value | Uint8Array | Sql | BoundRows | ((dialect: Dialect) => Sql);

/** A statement or a fragment. Values are always bound, never spliced into the text. */
export class Sql {
  constructor(
    readonly texts: readonly string[],
    readonly parts: readonly Part[],
  ) {}
}

export function sql(texts: TemplateStringsArray, ...parts: Part[]): Sql {
  return new Sql(texts, parts);
}

/**
 * Splices text into a statement unescaped. Use it only for the program's own text, such as an alias, and never for a
 * caller's.
 */
export function raw(text: string): Sql {
  return new Sql([text], []);
}

export const NOTHING: Sql = raw("");

export function join(fragments: readonly Sql[], separator: string): Sql {
  if (fragments.length === 0) return NOTHING;
  return new Sql(["", ...fragments.slice(1).map(() => separator), ""], fragments);
}

/** Binds integers as a subquery with the one column `value`, for use after `IN` or `FROM`. */
export function ints(values: Iterable<number>): BoundRows {
  return new BoundRows(
    { value: "int" },
    Array.from(values, (value) => [value]),
  );
}

export function texts(values: Iterable<string>): BoundRows {
  return new BoundRows(
    { value: "text" },
    Array.from(values, (value) => [value]),
  );
}

/**
 * Tests membership of a list, only to filter rows. `IS TRUE` stops the planner from driving an index with the list, and
 * PostgreSQL hashes the list once.
 */
export function isIn(value: string, list: BoundRows): Sql {
  return sql`(${raw(value)} IN ${list}) IS TRUE`;
}

/** Tests membership of a short list in a form that lets an index find the rows. */
export function isOneOf(column: string, values: readonly string[]): Sql {
  return sql`${raw(column)} ${(dialect) => dialect.oneOf(texts(values))}`;
}

/**
 * Joins by looking up each row so far in `table`. As a plain join, PostgreSQL may turn it inside out while it has no
 * statistics on a young table, and keep that plan as the table grows.
 */
export function lookUp(table: string, alias: string, condition: Sql): Sql {
  return sql`${(dialect) => dialect.lookUp(raw(dialect.table(table, alias)), raw(alias), condition)}`;
}

/**
 * Builds an `EXISTS` that probes once for each outer row. `OFFSET 0` keeps PostgreSQL from turning it into a join or
 * hashing the whole table.
 */
export function exists(table: string, alias: string, condition: Sql): Sql {
  return sql`EXISTS (SELECT 1 FROM ${(dialect) => raw(dialect.table(table, alias))} WHERE ${condition} LIMIT 1 OFFSET 0)`;
}

/** Put this at the end of a SELECT to lock the rows that it returns. */
export const ROW_LOCK: Sql = sql`${(dialect) => dialect.rowLock}`;

/** What the two databases spell differently. `bind` returns the placeholder of a value. */
export interface Dialect {
  placeholder(position: number, value: unknown): string;
  rows(table: BoundRows, bind: (value: unknown) => string): string;
  /** Reads a table by its primary key, or a view by its index. */
  table(name: string, alias: string): string;
  lookUp(table: Sql, alias: Sql, condition: Sql): Sql;
  oneOf(list: BoundRows): Sql;
  jsonMember(column: string, key: string): string;
  /** Prepares text for a LIKE against a lower-case pattern, so that both databases ignore the case of ASCII letters. */
  folded(text: Sql): Sql;
  rowLock: Sql;
}

export interface RenderedSql {
  text: string;
  values: unknown[];
}

export function render(statement: Sql, dialect: Dialect): RenderedSql {
  const values: unknown[] = [];
  const bind = (value: unknown): string => dialect.placeholder(values.push(value), value);
  const renderPart = (part: Part): string => {
    if (part instanceof Sql) return renderSql(part);
    if (part instanceof BoundRows) return dialect.rows(part, bind);
    return typeof part === "function" ? renderSql(part(dialect)) : bind(part);
  };
  const renderSql = ({ texts, parts }: Sql): string =>
    parts.reduce<string>((text, part, index) => text + renderPart(part) + texts[index + 1], texts[0] ?? "");
  return { text: renderSql(statement), values };
}

/** One member of a column's JSON object, as JSON text. `key` must be the program's own. */
export function jsonMember(column: string, key: string): Sql {
  return sql`${(dialect) => raw(dialect.jsonMember(column, key))}`;
}
