import { inert, inertLines } from "../util/text.js";

/** Writes lines to standard output, with any other control character made visible. */
export function print(text: string): void {
  process.stdout.write(inertLines(text));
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
    const line = inert(describe());
    process.stderr.write(isTTY ? line.slice(0, process.stderr.columns - 1) : `${line}\n`);
  }

  clear(): void {
    if (!process.stderr.isTTY) return;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(0);
  }
}
