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
