/**
 * One item of a file and the line on which it starts. It holds the item's bytes, or the reason that they were not read.
 */
export type RawRecord =
  { line: number; bytes: Uint8Array } | { line: number; fault: "too large" | "unclosed array" | "not UTF-8" };

const code = (character: string): number => character.charCodeAt(0);
const NEWLINE = code("\n");
const QUOTE = code('"');
const BACKSLASH = code("\\");
const COMMA = code(",");
const OPEN_LIST = code("[");
const CLOSE_LIST = code("]");
const OPEN_OBJECT = code("{");
const CLOSE_OBJECT = code("}");
/** These bytes may stand between records: white space and the bytes of a byte order mark. */
const BLANK = new Set([...Buffer.from(" \t\r\n\ufeff")]);

/** Collects one record's bytes across chunks. Past the limit it only counts them, so memory stays flat. */
class Pending {
  line = 1;
  private parts: Uint8Array[] = [];
  private size = 0;

  constructor(private readonly maxBytes: number) {}

  add(bytes: Uint8Array): void {
    this.size += bytes.length;
    if (this.size <= this.maxBytes) this.parts.push(bytes);
  }

  /** Returns the collected record and starts the next. The list is empty if the record was blank. */
  take(): RawRecord[] {
    const { line, parts, size } = this;
    this.parts = [];
    this.size = 0;
    if (size > this.maxBytes) return [{ line, fault: "too large" }];
    const bytes = parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
    return bytes.every((byte) => BLANK.has(byte)) ? [] : [{ line, bytes }];
  }
}

interface Splitter {
  push(chunk: Uint8Array): RawRecord[];
  end(): RawRecord[];
}

class LineSplitter implements Splitter {
  constructor(private readonly pending: Pending) {}

  push(chunk: Uint8Array): RawRecord[] {
    const records: RawRecord[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.pending.add(chunk.subarray(start, end));
      records.push(...this.pending.take());
      this.pending.line++;
      start = end + 1;
    }
    this.pending.add(chunk.subarray(start));
    return records;
  }

  end(): RawRecord[] {
    return this.pending.take();
  }
}

/**
 * Finds where an array's items end, or values that follow each other over several lines. It leaves the parsing to
 * JSON.parse, so that one bad item costs no other.
 */
class ArraySplitter implements Splitter {
  private line: number;
  private inArray = false;
  private inItem = false;
  private isSkipping = false;
  private depth = 0;
  private inString = false;
  private escaped = false;

  /** With `inWrapper`, the first array is a member of an object, and the rest of that object is skipped. */
  constructor(
    private readonly pending: Pending,
    private inWrapper = false,
  ) {
    this.line = pending.line;
  }

  push(chunk: Uint8Array): RawRecord[] {
    const records: RawRecord[] = [];
    let start = 0;
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index] as number;
      const wasInArray = this.inArray;
      if (this.isSkipping) {
        this.isSkipping = !this.endsItem(byte);
      } else if (!this.inItem && this.startsItem(byte)) {
        this.inItem = true;
        this.pending.line = this.line;
        start = index;
      }
      const isBare = this.depth === 0;
      if (this.inItem && this.endsItem(byte)) {
        this.inItem = false;
        // A closing bracket belongs to its item, but the comma or newline after a bare value does not. A stray `}` is
        // kept so that it is reported as bad JSON.
        this.pending.add(chunk.subarray(start, isBare && byte !== CLOSE_OBJECT ? index : index + 1));
        records.push(...this.pending.take());
      }
      if (this.inWrapper && wasInArray && !this.inArray)
        [this.inWrapper, this.isSkipping, this.depth] = [false, true, 1];
      if (byte === NEWLINE) this.line++;
    }
    if (this.inItem) this.pending.add(chunk.subarray(start));
    return records;
  }

  end(): RawRecord[] {
    if (this.inItem) return this.pending.take();
    return this.inArray ? [{ line: this.line, fault: "unclosed array" }] : [];
  }

  private startsItem(byte: number): boolean {
    if (byte === (this.inArray ? CLOSE_LIST : OPEN_LIST)) {
      this.inArray = !this.inArray;
      return false;
    }
    return byte !== COMMA && !BLANK.has(byte);
  }

  /** An object or array ends at its closing bracket. A bare value, such as a number, ends at a comma or a newline. */
  private endsItem(byte: number): boolean {
    if (this.inString && byte !== NEWLINE) {
      this.inString = this.escaped || byte !== QUOTE;
      this.escaped = !this.escaped && byte === BACKSLASH;
      return false;
    }
    this.inString = byte === QUOTE;
    if (byte === OPEN_OBJECT || byte === OPEN_LIST) this.depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      if (this.depth === 0 && byte === CLOSE_LIST) this.inArray = false;
      this.depth = Math.max(this.depth - 1, 0);
      return this.depth === 0;
    }
    return this.depth === 0 && (byte === COMMA || byte === NEWLINE);
  }
}

/** The layout of a file is decided from at most about this much of its start. */
const HEAD_BYTES = 64 * 1024;
/** These match the start of a file as Latin-1, in which a byte order mark is three characters. */
const ARRAY = /^[\sï»¿]*\[/;
const WRAPPED_ARRAY = /^[\sï»¿]*\{\s*"observations"\s*:\s*(?=\[)/;
/** A line of JSON Lines that was cut short is followed by another object, and an indented object by a key. */
const INDENTED_OBJECT = /^[\sï»¿]*\{[^\n]*\n\s*["}]/;
const ENDED_BY_CR = /\}\r[^\r\n]/;

function splitterFor(head: Buffer, maxBytes: number): { splitter: Splitter; rest: Buffer } {
  const [pending, text] = [new Pending(maxBytes), head.toString("latin1")];
  const [opening] = WRAPPED_ARRAY.exec(text) ?? [];
  if (opening) {
    pending.line = opening.split("\n").length;
    return { splitter: new ArraySplitter(pending, true), rest: head.subarray(opening.length) };
  }
  const spansLines = [ARRAY, INDENTED_OBJECT, ENDED_BY_CR].some((layout) => layout.test(text));
  return { splitter: spansLines ? new ArraySplitter(pending) : new LineSplitter(pending), rest: head };
}

/** Passes the chunks on, with the first few joined so that they show the file's layout. It gives at least one. */
async function* withWholeHead(input: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of input) {
    if (!head) yield chunk;
    else {
      head = Buffer.concat([head, chunk]);
      if (head.length < HEAD_BYTES && !/\}\r?\n/.test(head.toString("latin1"))) continue;
      yield head;
      head = undefined;
    }
  }
  if (head) yield head;
}

/**
 * Streams JSON Lines, a JSON array, indented objects or `{"observations": [...]}`, giving the records that each chunk
 * completes.
 */
export async function* splitRecords(input: AsyncIterable<Uint8Array>, maxBytes: number): AsyncGenerator<RawRecord[]> {
  let splitter: Splitter | undefined;
  for await (const chunk of withWholeHead(input)) {
    if (splitter) {
      yield splitter.push(chunk);
      continue;
    }
    // In UTF-16 the first character of any JSON has a zero byte. Splitting such a file would refuse each line in turn.
    if (chunk.subarray(0, 4).includes(0)) return yield [{ line: 1, fault: "not UTF-8" }];
    const start = splitterFor(Buffer.from(chunk), maxBytes);
    splitter = start.splitter;
    yield splitter.push(start.rest);
  }
  yield splitter?.end() ?? [];
}
