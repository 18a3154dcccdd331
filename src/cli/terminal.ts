/** Makes control and direction characters visible, so that a source's text cannot drive the terminal. */
export function inert(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function warn(line: string): void {
  process.stderr.write(`${inert(line)}\n`);
}

/**
 * Prints JSON that is safe for a terminal. `JSON.stringify` leaves some control characters raw, and escaping them keeps
 * the meaning.
 */
export function printJson(value: unknown): void {
  process.stdout.write(`${inert(JSON.stringify(value))}\n`);
}

const REDRAW_MS = 200;
const LOG_LINE_MS = 5000;

/** One line on standard error that is redrawn in a terminal, and repeated now and then in a log. */
export class Progress {
  private shownAt = Date.now();

  update(describe: () => string): void {
    const { isTTY } = process.stderr;
    if (Date.now() - this.shownAt < (isTTY ? REDRAW_MS : LOG_LINE_MS)) return;
    this.shownAt = Date.now();
    this.clear();
    process.stderr.write(isTTY ? describe().slice(0, process.stderr.columns - 1) : `${describe()}\n`);
  }

  clear(): void {
    if (!process.stderr.isTTY) return;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(0);
  }
}
