export type Value = string | number | null;
export type ColumnType = "int" | "float" | "text";
export type Columns = Readonly<Record<string, ColumnType>>;

/** A table of values bound in one go. */
export class BoundRows {
  constructor(
    readonly columns: Columns,
    readonly rows: readonly (readonly Value[])[],
  ) {}
}

/** Ends a SELECT that locks its rows. SQLite needs none: a writer has the whole file. */
export const ROW_LOCK = Symbol("row lock");

type Part = Value | Uint8Array | Sql | BoundRows | typeof ROW_LOCK;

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

/** Text of the program's own, such as an alias. Never a caller's. */
export function raw(text: string): Sql {
  return new Sql([text], []);
}

export const NOTHING: Sql = raw("");

export function join(fragments: readonly Sql[], separator: string): Sql {
  if (fragments.length === 0) return NOTHING;
  return new Sql(["", ...fragments.slice(1).map(() => separator), ""], fragments);
}

/** A subquery with the one column `value`, for `IN` or `FROM`. */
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

/** What the two databases spell differently. `bind` returns the placeholder of a value. */
export interface Dialect {
  placeholder(position: number, value: unknown): string;
  rows(table: BoundRows, bind: (value: unknown) => string): string;
  rowLock: string;
}

export interface Statement {
  text: string;
  values: unknown[];
}

export function render(statement: Sql, dialect: Dialect): Statement {
  const values: unknown[] = [];
  const bind = (value: unknown): string => dialect.placeholder(values.push(value), value);
  const renderPart = (part: Part): string => {
    if (part instanceof Sql) return renderSql(part);
    if (part instanceof BoundRows) return dialect.rows(part, bind);
    return part === ROW_LOCK ? dialect.rowLock : bind(part);
  };
  const renderSql = ({ texts, parts }: Sql): string =>
    parts.reduce<string>((text, part, index) => text + renderPart(part) + texts[index + 1], texts[0] ?? "");
  return { text: renderSql(statement), values };
}
