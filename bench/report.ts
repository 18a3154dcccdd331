export function count(value: number) {
  return Math.round(value).toLocaleString("en");
}

export function milliseconds(value: number) {
  return value < 100 ? value.toFixed(1) : count(value);
}

/** Markdown, so that docs/performance.md can take it as it is. */
export function printTable(title: string, header: string[], rows: string[][]) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`;
  console.log([`\n${title}\n`, ...[header, widths.map((width) => "-".repeat(width)), ...rows].map(line)].join("\n"));
}

export interface Table {
  title: string;
  header: string[];
  rows: string[][];
}

/** Prints the same table of each database as one, with their differing cells as "a / b". */
export function printSideBySide(names: string[], tables: Table[]) {
  const [{ title, header, rows }] = tables;
  const merged = rows.map((row, line) =>
    row.map((cell, column) => {
      const cells = tables.map((table) => table.rows[line][column]);
      return cells.every((other) => other === cell) ? cell : cells.join(" / ");
    }),
  );
  printTable(`${title} (${names.join(" / ")})`, header, merged);
}
