/** An instant: microseconds since 1970. */
export type Micros = number;
export type Clock = () => Micros;

/** Both ends are included. */
export interface Window {
  from: Micros;
  to: Micros;
}

export const SECOND: Micros = 1_000_000;
export const MINUTE: Micros = 60 * SECOND;
export const HOUR: Micros = 60 * MINUTE;
export const DAY: Micros = 24 * HOUR;

/** A JavaScript number holds microseconds exactly only between these years. */
export const YEARS = { first: 1700, last: 2250 } as const;

export const ALL_TIME: Window = {
  from: Date.UTC(YEARS.first, 0) * 1000,
  to: Date.UTC(YEARS.last + 1, 0) * 1000,
};

export const systemClock: Clock = () => Date.now() * 1000;

const RFC_3339 =
  /^(\d{4}-\d\d-(\d\d))[Tt ]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(?:\.(\d+))?(?:[Zz]|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)$/;

/** Reads RFC 3339 to the microsecond, which `Date` cannot. The offset may also be written `+0800` or `+08`. */
export function parseTime(text: string): Micros | undefined {
  const match = RFC_3339.exec(text);
  if (!match) return undefined;
  const [, date, day, time, fraction = "", sign, hours, minutes = "0"] = match;
  const wallMs = Date.parse(`${date}T${time}Z`);
  // `Date` would roll 30 February over into March instead of refusing it.
  if (new Date(wallMs).getUTCDate() !== Number(day)) return undefined;
  const offset = sign ? (Number(hours) * HOUR + Number(minutes) * MINUTE) * (sign === "-" ? -1 : 1) : 0;
  return wallMs * 1000 + Number(fraction.slice(0, 6).padEnd(6, "0")) - offset;
}

/** Formats a time in UTC with three decimals, or with six if it has microseconds. */
export function formatTime(time: Micros): string {
  const extra = ((time % 1000) + 1000) % 1000;
  const text = new Date((time - extra) / 1000).toISOString();
  return extra === 0 ? text : `${text.slice(0, -1)}${String(extra).padStart(3, "0")}Z`;
}

/**
 * Does what `formatTime` does, but saves the work when `text`, from which the time was parsed, already has that form.
 */
export function reformatTime(time: Micros, text: string): string {
  return text.length === 24 && text[10] === "T" && text[23] === "Z" ? text : formatTime(time);
}

const SPAN_UNITS: Record<string, Micros> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

/** Reads `90s`, `30m`, `48h` or `7d`. */
export function parseSpan(text: string): Micros | undefined {
  const [, amount, unit = ""] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  const length = SPAN_UNITS[unit];
  return length && Number(amount) * length;
}

export function clampTime(time: Micros): Micros {
  return Math.min(Math.max(time, ALL_TIME.from), ALL_TIME.to);
}
